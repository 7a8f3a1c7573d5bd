"""Runs a command with the rights of a lesser host: restricted.py KIND UID COMMAND...

The kinds are container, no-userns, no-landlock and no-gate.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys

DOCKER_CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31}
UNSHARE, SETNS, CLONE = {"x86_64": (272, 308, 56), "aarch64": (97, 268, 220)}[os.uname().machine]
CLONE3, PIDFD_GETFD, LANDLOCK_CREATE_RULESET = 435, 438, 444
libc = ctypes.CDLL(None, use_errno=True)


def step(code, operand, if_true=0, if_false=0):
    return struct.pack("HBBI", code, if_true, if_false, operand)


def refuse(call, error):
    return step(0x15, call, 0, 1) + step(0x06, 0x50000 | error)


def install(rules):
    program = ctypes.create_string_buffer(step(0x20, 0) + rules + step(0x06, 0x7FFF0000))
    assert libc.prctl(22, 2, struct.pack("HP", len(program) // 8, ctypes.addressof(program)), 0, 0) == 0


def forbid_namespaces():
    by_clone = step(0x15, CLONE, 0, 3) + step(0x20, 16) + step(0x45, 0x7E020000, 0, 1) + step(0x06, 0x50001)
    install(refuse(UNSHARE, errno.EPERM) + refuse(SETNS, errno.EPERM) + refuse(CLONE3, errno.ENOSYS) + by_clone)


def make_cgroups_read_only():
    assert libc.unshare(0x20000) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    with open("/proc/self/mounts") as mounts:
        for point in [line.split()[1] for line in mounts if line.split()[2].startswith("cgroup")]:
            subprocess.run(["mount", "-o", "remount,bind,ro", point], check=True)


kind, uid, *command = sys.argv[1:]
if kind == "no-landlock":
    install(refuse(LANDLOCK_CREATE_RULESET, errno.ENOSYS))
elif kind == "no-gate":
    install(refuse(PIDFD_GETFD, errno.EPERM))
else:
    make_cgroups_read_only()
    forbid_namespaces()
    install(refuse(PIDFD_GETFD, errno.EPERM))
    for capability in set(range(41)) - DOCKER_CAPABILITIES:
        libc.prctl(24, capability, 0, 0, 0)
if int(uid):
    os.setgroups([])
    os.setgid(int(uid))
    os.setuid(int(uid))
os.execv(command[0], command)
