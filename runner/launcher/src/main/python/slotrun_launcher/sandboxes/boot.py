"""Turns a forked child into pid 1 of a new sandbox."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import socket
import stat
from contextlib import suppress
from typing import NamedTuple, NoReturn

from slotrun_agent import server

from .. import kernel, seccomp
from ..egress.networks import raise_loopback
from ..wire import Limits
from . import outbound, tools
from .disks import Device
from .groups import Groups

# Each loop device stands for one block of ids, so no two running sandboxes of a host share one. Files are stored
# unshifted, and the block may differ after a files-only pause.
FIRST_ID, BLOCK, BLOCKS = 0x70000000, 65536, 4094

_CLONE_NEWCGROUP, _CLONE_NEWUTS = 0x2000000, 0x4000000
_PR_SET_SECUREBITS, _KEEP_CAPABILITIES = 28, 4
_DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
_SAFE = kernel.MS_NOSUID | kernel.MS_NODEV


class Plan(NamedTuple):
    sandbox_id: str
    stage: str
    layers: list[str]
    disk: Device
    volumes: dict[str, Device]
    limits: Limits
    groups: Groups
    network: int
    listener: socket.socket


def new_network() -> int:
    with kernel.closing(os.open("/proc/self/ns/net", os.O_RDONLY)) as host:
        kernel.unshare(kernel.CLONE_NEWNET)
        try:
            raise_loopback()
            # Root in the sandbox has no capability over this namespace.
            kernel.write_file("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
            kernel.write_file("/proc/sys/net/ipv4/ping_group_range", f"{FIRST_ID} {FIRST_ID + BLOCK * BLOCKS}")
            return os.open("/proc/self/ns/net", os.O_RDONLY)
        finally:
            kernel.setns(host, kernel.CLONE_NEWNET)


def begin(plan: Plan) -> tuple[int, int]:
    """Returns the agent's pid, and a pipe for `finish`."""
    report, tell = os.pipe()
    with kernel.closing(os.open("/proc/self/ns/pid", os.O_RDONLY)) as host:
        kernel.unshare(kernel.CLONE_NEWPID)
        pid = os.fork()
        if pid == 0:
            _become_agent(plan, tell)
        kernel.setns(host, kernel.CLONE_NEWPID)
    os.close(tell)
    return pid, report


def finish(report: int) -> None:
    with kernel.closing(report):
        if (outcome := os.read(report, 4096)) != b"+":
            raise OSError(f"the sandbox did not start: {os.fsdecode(outcome) or 'it was killed'}")


def _become_agent(plan: Plan, tell: int) -> NoReturn:
    try:
        os.setsid()
        plan.groups.join()
        _rename(f"slotrun-sandbox {plan.sandbox_id}")
        kernel.setns(plan.network, kernel.CLONE_NEWNET)
        kernel.unshare(kernel.CLONE_NEWIPC | _CLONE_NEWUTS | _CLONE_NEWCGROUP)
        socket.sethostname("sandbox")
        users = _enter_root(plan)
        oom_score = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        _drop_to_sandbox_root(users)
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        kernel.close_all_but(plan.listener.fileno(), oom_score, tell)
        _write_network_files()
        agent = server.Agent(plan.listener, oom_score, plan.limits.processes)
        os.write(tell, b"+")
        os.close(tell)
    except BaseException as error:
        os.write(tell, os.fsencode(str(error)))
        os._exit(1)
    try:
        agent.serve_forever()
    finally:
        os._exit(1)


def _rename(title: str) -> None:
    """The launcher's command line names paths of the host, and anyone in the sandbox may read this one's."""
    start, end = map(int, kernel.read_file("/proc/self/stat").rpartition(b")")[2].split()[45:47])
    ctypes.memmove(start, title.encode().ljust(end - start, b"\0"), end - start - 1)
    kernel.prctl(kernel.PR_SET_NAME, b"slotrun-sandbox")


def _enter_root(plan: Plan) -> int:
    """Builds the sandbox's mounts and pivots into them. Returns its user namespace."""
    if plan.disk.number >= BLOCKS:
        raise OSError(f"this host has more than {BLOCKS} loop devices in use")
    first = FIRST_ID + plan.disk.number * BLOCK
    tools.private_mounts()
    kernel.mount("tmpfs", plan.stage, "tmpfs")
    os.chdir(plan.stage)
    # An idmapped folder takes no file from a uid that it does not map, and the overlay acts as whoever mounted it.
    kernel.prctl(_PR_SET_SECUREBITS, _KEEP_CAPABILITIES)
    os.setgroups([])
    os.setresgid(first, first, first)
    os.setresuid(first, first, first)
    _mount_new("proc", "proc", _SAFE | kernel.MS_NOEXEC)
    users = _new_user_namespace(first)

    def idmapped(source: str) -> int:
        tree = _clone(source)
        kernel.set_mount_attributes(tree, kernel.ATTR_IDMAP | kernel.ATTR_NODEV, user_namespace=users)
        return tree

    def mounted(device: Device, name: str) -> str:
        os.mkdir(name)
        device.mount(name)
        return name

    _attach(idmapped(mounted(plan.disk, "disk")), "own")
    for index, layer in enumerate(plan.layers):
        _attach(idmapped(layer), str(index))
    lower = ":".join(map(str, reversed(range(len(plan.layers)))))
    options = f"lowerdir={lower},upperdir=own/files,workdir=own/work,index=off,metacopy=off,redirect_dir=on"
    _mount_new("root", "overlay", kernel.MS_NODEV, options)
    trees = {
        path: idmapped(mounted(device, f"volume{index}") + "/files")
        for index, (path, device) in enumerate(sorted(plan.volumes.items()))
    }
    trees |= _system_trees(plan.limits)
    # From here on a link that the sandbox left in its files leads nowhere else. /proc comes last, for the same reason.
    kernel.pivot_into("root")
    for path, tree in trees.items():
        _attach(tree, path)
    return users


def _new_user_namespace(first: int) -> int:
    holder = kernel.Sleeper(kernel.CLONE_NEWUSER)
    try:
        for name in ("uid_map", "gid_map"):
            kernel.write_file(f"proc/{holder.pid}/{name}", f"0 {first} {BLOCK}")
        return os.open(f"proc/{holder.pid}/ns/user", os.O_RDONLY)
    finally:
        kernel.kill_by_descriptor(holder.pidfd)
        os.waitpid(holder.pid, 0)


def _system_trees(limits: Limits) -> dict[str, int]:
    _mount_new("dev", "tmpfs", kernel.MS_NOSUID, "mode=755,size=1m")
    for name, numbers in _DEVICES.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR | 0o666, os.makedev(*numbers))
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.symlink(f"/proc/self/fd/{number}", f"dev/{name}")
    os.symlink("/proc/self/fd", "dev/fd")
    os.symlink("pts/ptmx", "dev/ptmx")
    _mount_new("dev/pts", "devpts", kernel.MS_NOSUID, "newinstance,ptmxmode=666,mode=620,max=128")
    # Killing a process frees none of what these hold, so together they must not fill the memory.
    _mount_new("dev/shm", "tmpfs", _SAFE, f"size={limits.tmp_mb}m")
    _mount_new("run", "tmpfs", _SAFE, f"mode=755,size={max(1, limits.tmp_mb // 4)}m")
    os.mkdir("run/lock", 0o1777)
    _mount_new("sys", "sysfs", _SAFE | kernel.MS_RDONLY)
    tools.write("boot_id", kernel.read_file("proc/sys/kernel/random/uuid"), 0o444)
    kernel.mount("boot_id", "proc/sys/kernel/random/boot_id", flags=kernel.MS_BIND)
    return {f"/{name}": _clone(name) for name in ("dev", "run", "sys", "proc")}


def _mount_new(folder: str, kind: str, flags: int, options: str = "") -> None:
    os.mkdir(folder, 0o755)
    kernel.mount(kind, folder, kind, flags, options)


def _clone(path: str) -> int:
    with kernel.closing(os.open(path, os.O_PATH)) as source:
        return kernel.clone_tree(source)


def _attach(tree: int, path: str) -> None:
    umask = os.umask(0o022)
    os.makedirs(path, exist_ok=True)
    os.umask(umask)
    with kernel.closing(tree), kernel.closing(os.open(path, os.O_PATH | os.O_DIRECTORY)) as target:
        kernel.attach_tree(tree, target)


def _drop_to_sandbox_root(users: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536),) * 2)
    kernel.prctl(_PR_SET_SECUREBITS, 0)
    kernel.setns(users, kernel.CLONE_NEWUSER)
    # This keeps root in the sandbox out of the agent's memory, descriptors and program file.
    kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
    # Without no-new-privileges, or sudo would fail.
    seccomp.deny_list().install()
    # With no handler, pid 1 takes no signal from inside.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)


def _write_network_files() -> None:
    files = {
        "resolv.conf": f"nameserver {outbound.RESOLVER}\n",
        "hostname": "sandbox\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
    # Once only: the marker travels with the files, so edits survive a pause and a snapshot.
    with suppress(OSError):
        os.makedirs("/etc/slotrun")
        for name, content in files.items():
            with suppress(FileNotFoundError):
                os.unlink(f"/etc/{name}")
            tools.write(f"/etc/{name}", content)
