"""The kernel's own answer to every call number, under the deny list."""

import errno
import json
import os
import subprocess

from support import PYTHON, ROOT, require

# An earlier filter stops every call that carries the mark, with an answer that yields to the deny list's. So no call
# is ever made, and EPERM can only come from the list.
PROBE = """
import ctypes, json, struct
from slotrun_launcher import kernel, seccomp

MARK, TRACE, ALLOW = 0x5107, 0x7FF00000, 0x7FFF0000
steps = [(0x20, 0, 0, 16 + 8 * 4), (0x15, 0, 1, MARK), (6, 0, 0, TRACE), (6, 0, 0, ALLOW)]
kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
seccomp.Filter(b"".join(struct.pack("HBBI", *step) for step in steps)).install()
seccomp.deny_list().install()

def is_denied(number):
    return kernel.libc.syscall(number, 0, 0, 0, 0, MARK) == -1 and ctypes.get_errno() == 1

# No filter sees the two calls of uprobes.
print(json.dumps([number for number in range(600) if number not in (335, 336) and is_denied(number)]))
"""
DENIED_ON_X86_64 = [
    *(101, 103, 155, 161, 163, 165, 166, 167, 168, 169, 175, 176, 179, 246, 248, 249, 250, 272, 298, 300, 304, 308),
    *(310, 311, 313, 320, 321, 323, 425, 426, 427, 428, 429, 430, 431, 432, 433, 438, 442, 443, 457, 458),
]


def test_a_call_that_is_newer_than_the_list_is_refused(service):
    # Linux 6.15 to 6.17 added these, and each would answer these arguments with another error.
    step = "import ctypes\nc = ctypes.CDLL(None, use_errno=True)\n"
    step += "set_output([(c.syscall(n, -1, 0, -1, 0, 0), ctypes.get_errno()) for n in (467, 468, 469)])"
    assert service.step(step).output == [[-1, errno.ENOSYS]] * 3


def test_exactly_the_listed_calls_are_denied():
    require(os.uname().machine == "x86_64", "x86_64, whose call numbers are listed here")
    found = subprocess.check_output([PYTHON, "-B", "-c", PROBE], cwd=ROOT / "runner/launcher/src/main/python")
    assert json.loads(found) == DENIED_ON_X86_64
