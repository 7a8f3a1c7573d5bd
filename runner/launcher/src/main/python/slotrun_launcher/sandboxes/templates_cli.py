"""`slotrun template`. Root runs it on the sandbox folder itself, because the service may never name a path."""

from __future__ import annotations

import argparse
import os
import re
import sys
from typing import NoReturn

from ..settings import DEFAULT_SANDBOX_DIR
from ..wire import Refusal
from . import recipes, tools
from .requests import TEMPLATE_PREFIX
from .sandbox import Sandbox
from .store import Store

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def _parser() -> argparse.ArgumentParser:
    folders = argparse.ArgumentParser(add_help=False)
    folders.add_argument("--sandbox-dir", metavar="DIR", help="as given to serve or to the launcher")
    folders.add_argument("--state-dir", metavar="DIR", help="as given to a serve that root started")
    parser = argparse.ArgumentParser(prog="slotrun template", description="Manages the templates of E2B sandboxes.")
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", parents=[folders], help="make a template")
    create.add_argument("name", metavar="NAME")
    source = create.add_mutually_exclusive_group(required=True)
    source.add_argument("--from-sandbox", metavar="ID", help="the files of a running or paused sandbox")
    source.add_argument("--from-dir", metavar="DIR", help="a root folder with /bin/bash and an account named user")
    actions.add_parser("list", parents=[folders], help="print the names")
    actions.add_parser("delete", parents=[folders], help="delete a template").add_argument("name", metavar="NAME")
    return parser


def main() -> NoReturn:
    parser = _parser()
    arguments = parser.parse_args(sys.argv[2:])
    if os.geteuid() != 0:
        parser.exit(2, "slotrun: templates lie in root's sandbox folder; run this with sudo\n")
    try:
        _run(arguments, _find_store(arguments))
    except Refusal as refusal:
        parser.exit(2, f"slotrun: {refusal}\n")
    except OSError as error:
        parser.exit(125, f"slotrun: {error}\n")
    sys.exit(0)


def _find_store(arguments: argparse.Namespace) -> Store:
    state = arguments.state_dir or os.environ.get("SLOTRUN_STATE_DIR")
    usual = os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "slotrun")
    places = [f"{state or usual}/sandboxes", DEFAULT_SANDBOX_DIR]
    places = [arguments.sandbox_dir] if arguments.sandbox_dir else places[:1] if arguments.state_dir else places
    for place in places:
        if os.path.exists(f"{place}/service.json"):
            return Store(os.path.abspath(place))
    raise Refusal("missing", f"no sandbox folder at {' or '.join(places)}; run serve --e2b-port, or pass --sandbox-dir")


def _run(arguments: argparse.Namespace, store: Store) -> None:
    names = [name[len(TEMPLATE_PREFIX) :] for name in store.ids("images") if name.startswith(TEMPLATE_PREFIX)]
    if arguments.action == "list":
        print(*names, sep="\n")
        return
    name = arguments.name
    if not _NAME.fullmatch(name):
        raise Refusal("invalid", f"{name!r} cannot name a template; use lower-case letters, digits, - and _")
    if name in recipes.BUILT_IN:
        raise Refusal("invalid", f"{name} is built in; choose another name")
    if arguments.action == "delete":
        if name not in names:
            raise Refusal("missing", f"there is no template {name}; see `slotrun template list`")
        store.remove_image(TEMPLATE_PREFIX + name)
    elif name in names:
        raise Refusal("conflict", f"there is a template {name} already; delete it first, or choose another name")
    elif arguments.from_sandbox is not None:
        with Sandbox.held(store, arguments.from_sandbox) as sandbox:
            sandbox.capture(TEMPLATE_PREFIX + name)
    else:
        _copy_root(store, os.path.realpath(arguments.from_dir), TEMPLATE_PREFIX + name)


def _copy_root(store: Store, root: str, image_id: str) -> None:
    if os.path.commonpath([root, os.path.realpath(store.root)]) == root:
        raise Refusal("invalid", f"{root} holds the sandbox folder; give a root folder of its own")
    if not any(os.path.lexists(f"{root}/{path}") for path in ("bin/bash", "usr/bin/bash")):
        raise Refusal("invalid", f"{root} has no bin/bash, which runs every command; give a whole root folder")
    with open(f"{root}/etc/passwd", "rb") as accounts:
        if not any(line.startswith(b"user:") for line in accounts):
            raise Refusal("invalid", f"{root} has no account named user; add it: chroot DIR useradd -m user")
    with store.work_folder() as work:
        tools.run("cp", "--archive", "--one-file-system", root, f"{work}/files")
        tools.run("sync", "--file-system", work)
        store.publish(image_id, [], f"{work}/files")
