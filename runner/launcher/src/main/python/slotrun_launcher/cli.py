"""`slotrun launcher`. The start script runs this directly, so that no JVM is ever root."""

from __future__ import annotations

import argparse
import grp
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from typing import NoReturn

from .settings import DEFAULT_SANDBOX_DIR, START_ENVIRONMENT, Settings, python_command

_DEFAULT_GROUP = 50000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="slotrun launcher",
        description="Runs as root and starts the commands of one `slotrun serve --launcher`, which needs no root.",
    )
    add = parser.add_argument
    add("--socket", default="/run/slotrun-launcher/launcher.sock", metavar="PATH", help="default: %(default)s")
    add("--service-user", required=True, metavar="NAME|UID", help="the one user who may connect")
    add("--group", metavar="NAME|GID", help="shared by the service and all slots; default: the service user's group")
    add("--uid-range", default="50001-59999", metavar="A-B", help="the slots' uids; default: %(default)s")
    add("--python", default="python3", metavar="PATH", help="the Python that steps run on; default: %(default)s")
    add("--preload", action="append", default=[], metavar="MODULE", help="have this loaded for first runs too")
    add("--sandbox-dir", default=DEFAULT_SANDBOX_DIR, metavar="DIR", help="E2B sandboxes' files; default: %(default)s")
    add("--state-dir", metavar="DIR", help="as on every command; the launcher keeps no state")
    return parser


def main() -> NoReturn:
    parser = _parser()
    arguments = parser.parse_args(sys.argv[2:])
    if os.geteuid() != 0:
        parser.exit(2, "slotrun: the launcher needs root to give slots their uids; start it with sudo or systemd\n")
    try:
        settings, python = _settings(arguments), _real_python(arguments.python)
    except ValueError as error:
        parser.exit(2, f"slotrun: {error}\n")
    # A new, empty environment: every worker is a fork, and would show this one in /proc.
    os.execve(python, [python, *python_command("main")[1:], json.dumps(settings._asdict())], START_ENVIRONMENT)


def _settings(arguments: argparse.Namespace) -> Settings:
    uid, gid, groups = _account(arguments.service_user)
    group = _group(arguments.group) if arguments.group else gid or _DEFAULT_GROUP
    if group == 0:
        raise ValueError("--group cannot be root's group; make one for Slotrun")
    bounds = re.fullmatch(r"([0-9]{1,10})-([0-9]{1,10})", arguments.uid_range)
    if not bounds or not 0 < int(bounds[1]) < int(bounds[2]) < 1 << 31:
        raise ValueError(f"--uid-range {arguments.uid_range} is not two rising uids above 0, such as 50001-59999")
    if int(bounds[1]) <= uid <= int(bounds[2]):
        raise ValueError(f"--uid-range holds the service's own uid, {uid}; choose another range")
    socket = os.path.abspath(arguments.socket)
    socket = os.path.join(os.path.realpath(os.path.dirname(socket)), os.path.basename(socket))
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~root/.cache")
    return Settings(
        socket=socket,
        service_uid=uid,
        service_gid=group if gid is None else gid,
        service_groups=[*groups, group],
        group=group,
        first_uid=int(bounds[1]),
        last_uid=int(bounds[2]),
        preload=[name for listed in arguments.preload for name in listed.split(",")],
        system_paths=[path for path in os.environ.get("SANDBOX_EXTRA_SYSTEM_PATHS", "").split(":") if path],
        notify_socket=os.environ.get("NOTIFY_SOCKET", ""),
        run_area=socket + ".d",
        sandbox_dir=os.path.abspath(arguments.sandbox_dir),
        sandbox_cache=os.path.join(cache if cache.startswith("/") else "/root/.cache", "slotrun/sandbox-templates"),
    )


def _account(user: str) -> tuple[int, int | None, list[int]]:
    try:
        account = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except KeyError:
        if not user.isdecimal():
            raise ValueError(f"--service-user {user} is not a user of this host; make it, or pass a uid") from None
        return int(user), None, []
    return account.pw_uid, account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)


def _group(group: str) -> int:
    try:
        return int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
    except KeyError:
        raise ValueError(f"--group {group} is not a group of this host; make it, or pass a gid") from None


def _real_python(name: str) -> str:
    """The interpreter itself, where `name` is a shim."""
    question = "import sys; sys.version_info >= (3, 9) and print(sys.executable)"
    found = shutil.which(name)
    answer = found and subprocess.run([found, "-I", "-c", question], capture_output=True, text=True).stdout.strip()
    if not answer:
        raise ValueError(f"--python {name} is not a Python 3.9 or later; pass the path of one")
    return answer.splitlines()[-1]
