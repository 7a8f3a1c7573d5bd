"""The host's programs that sandboxes need."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Callable

from .. import kernel
from ..wire import Refusal

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENVIRONMENT = {"PATH": PATH, "LC_ALL": "C.UTF-8", "HOME": "/root"}
_PACKAGES = {"mkfs.ext4": "e2fsprogs", "nft": "nftables"}

Progress = Callable[[str], None]


def find(program: str) -> str:
    found = shutil.which(program, path=PATH)
    if found is None:
        package = _PACKAGES.get(program, program)
        raise Refusal("unavailable", f"sandboxes need {program}; install it: apt-get install {package}")
    return found


def die_with_parent() -> None:
    kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)


def run(program: str, *arguments: str, progress: Progress | None = None) -> str:
    """Returns the program's output. A failure is an OSError with the last lines of that."""
    lines = []
    with subprocess.Popen(
        [find(program), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=ENVIRONMENT,
        preexec_fn=die_with_parent,
    ) as process:
        for line in process.stdout or ():
            lines.append(os.fsdecode(line).rstrip())
            if progress:
                progress(lines[-1])
    if process.returncode:
        raise OSError(f"{program} failed: " + " | ".join(lines[-4:]))
    return "\n".join(lines)


def private_mounts() -> None:
    """What this process mounts from here on is unseen by the host, and goes when the process does."""
    kernel.unshare(kernel.CLONE_NEWNS)
    kernel.mount("", "/", flags=kernel.MS_REC | kernel.MS_PRIVATE)


def write(path: str, content: str | bytes, mode: int = 0o644) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode), "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def remove_tree(path: str) -> None:
    # Not shutil's: a sandbox can nest folders deeper than Python recurses.
    run("rm", "-rf", "--one-file-system", "--", path)
