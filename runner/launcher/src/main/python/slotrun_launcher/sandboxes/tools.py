"""The host's programs that sandboxes need."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress

from .. import kernel
from ..wire import Refusal

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENVIRONMENT = {"PATH": PATH, "LC_ALL": "C.UTF-8", "HOME": "/root"}
_PACKAGES = {"mkfs.ext4": "e2fsprogs", "nft": "nftables"}
_WATCH_EVERY = 0.02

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
    with _start(program, arguments) as process:
        for line in process.stdout or ():
            lines.append(os.fsdecode(line).rstrip())
            if progress:
                progress(lines[-1])
    _require_success(program, process.returncode, lines)
    return "\n".join(lines)


def run_watched(watch: Callable[[], None], program: str, *arguments: str) -> None:
    """As `run`, but the program is ended once `watch` raises, which is also called at its end."""
    with _start(program, arguments) as process:
        try:
            output = None
            while output is None:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_WATCH_EVERY)[0]
                watch()
        finally:
            process.kill()
    _require_success(program, process.returncode, os.fsdecode(output).splitlines())


def _start(program: str, arguments: tuple[str, ...]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [find(program), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=ENVIRONMENT,
        preexec_fn=die_with_parent,
    )


def _require_success(program: str, code: int, lines: list[str]) -> None:
    if code:
        raise OSError(f"{program} failed: " + " | ".join(lines[-4:]))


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
