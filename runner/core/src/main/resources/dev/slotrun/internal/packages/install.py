"""Runs uv. This is a confined command of the step's user, so nothing that it leaves is trusted."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from agentworks_output import get_input


def install(uv: str, given: str, written: Path, target: Path, arguments: list[str]) -> int:
    temp = written / "tmp"
    temp.mkdir()
    target.mkdir()
    # The service copies the files, which changes their times. Nothing changes them after that.
    environment = dict(os.environ, TMPDIR=str(temp), PYC_INVALIDATION_MODE="UNCHECKED_HASH")
    del environment["PYTHONPATH"]
    command = [uv, "pip", "install", "--quiet", "--color=never", "--no-config", "--no-python-downloads"]
    command += ["--compile-bytecode", f"--python={sys.executable}", f"--target={target}"]
    return subprocess.call([*command, f"--cache-dir={written / 'cache'}", *arguments], cwd=given, env=environment)


def remove_backports(target: Path) -> None:
    """In a virtualenv the standard library hides them. On PYTHONPATH they would hide it."""
    library = os.path.dirname(os.__file__)
    for entry in target.iterdir():
        if entry.suffix in ("", ".py") and entry.stem not in ("sitecustomize", "test"):
            standard = PathFinder.find_spec(entry.stem, [library])
            if standard and standard.loader and entry.is_dir():
                shutil.rmtree(entry)
            elif standard and standard.loader:
                entry.unlink()


def main() -> int:
    job = get_input()
    target = Path(job["target"])
    code = install(job["uv"], job["given"], Path(job["written"]), target, job["arguments"])
    if code == 0:
        remove_backports(target)
    return code


sys.exit(main())
