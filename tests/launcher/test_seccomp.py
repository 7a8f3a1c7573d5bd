"""The kernel's own answer to every call number, under the deny list."""

import ctypes
import errno
import json
import subprocess

from support import PYTHON, ROOT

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
DENIED = """ptrace syslog pivot_root chroot acct mount umount2 swapon swapoff reboot init_module delete_module quotactl
kexec_load add_key request_key keyctl unshare perf_event_open fanotify_init open_by_handle_at setns process_vm_readv
process_vm_writev finit_module kexec_file_load bpf userfaultfd"""
# These have one number on every processor.
DENIED_SINCE_LINUX_5_1 = [*range(425, 434), 438, 442, 443, 457, 458]


def test_a_call_that_is_newer_than_the_list_is_refused(service):
    # Linux 6.15 to 6.17 added these, and each would answer these arguments with another error.
    step = "import ctypes\nc = ctypes.CDLL(None, use_errno=True)\n"
    step += "set_output([(c.syscall(n, -1, 0, -1, 0, 0), ctypes.get_errno()) for n in (467, 468, 469)])"
    assert service.step(step).output == [[-1, errno.ENOSYS]] * 3


def test_exactly_the_listed_calls_are_denied():
    numbers = map(ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name, DENIED.encode().split())
    found = subprocess.check_output([PYTHON, "-B", "-c", PROBE], cwd=ROOT / "runner/launcher/src/main/python")
    assert json.loads(found) == sorted(numbers) + DENIED_SINCE_LINUX_5_1
