"""Runs a command where aarch64 programs run too: emulated.py COMMAND...

Since Linux 6.7 a user namespace can have binary formats of its own, so the host's stay as they are.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

NEW_USERS_AND_MOUNTS = 0x10000000 | 0x20000
FORMATS = "/proc/sys/fs/binfmt_misc"

# Only a process outside the namespace may map more than one id.
maps = f"read _; for ids in uid gid; do echo 0 0 65536 > /proc/{os.getpid()}/${{ids}}_map; done"
with subprocess.Popen(["sh", "-c", maps], stdin=subprocess.PIPE) as mapper:
    assert ctypes.CDLL(None).unshare(NEW_USERS_AND_MOUNTS) == 0
subprocess.run(["mount", "-t", "binfmt_misc", "binfmt_misc", FORMATS], check=True)
Path(FORMATS, "register").write_text(Path("/usr/lib/binfmt.d/qemu-aarch64.conf").read_text().splitlines()[-1])
# There, /proc can be mounted only for a pid namespace of its own.
os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *sys.argv[1:]])
