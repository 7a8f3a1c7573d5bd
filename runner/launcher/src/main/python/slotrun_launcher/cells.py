"""A cell is everything that confines one command and can be made before its request is known."""

from __future__ import annotations

import _socket
import os
import resource
from typing import NamedTuple

from . import cgroups, departure, kernel, landlock, processes, rootfs, seccomp, stopping, ticket
from .egress.networks import Network, Networks
from .egress.passages import Passage
from .grants import Fitting
from .id_maps import IdMaps
from .images import Image
from .settings import Settings
from .starter import Starter
from .system_paths import SystemPaths
from .ticket import Ticket
from .wire import Grant, Limits
from .write_counters import WriteCounters

_FACTS_OF_HOST = ("cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "cgroups", "sys")


class Shape(NamedTuple):
    """What a cell is made for. Any request of the same shape can use it."""

    uid: int
    name: str
    limits: Limits
    guarded: bool
    network: str
    image: Image | None
    makes_base: bool = False
    is_background: bool = False
    has_stdin: bool = False


class Cell:
    control: _socket.socket
    fitting: Fitting

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.group: cgroups.Group | None = None
        self.rules = self.mounts = self.temp = self.listener = self.order = self.stdout = self.stderr = -1
        self.network: Network | None = None
        self.passage: Passage | None = None
        self.worker = self.keeper = 0
        self.stdin = -1

    def exceeded(self) -> str | None:
        limit = self.group.exceeded() if self.group else None
        if limit is None and self.temp >= 0:
            space = os.fstatvfs(self.temp)
            return "tmp" if space.f_bavail == 0 or space.f_favail == 0 else None
        return limit

    def has_lost_a_process(self) -> bool:
        return self.group is not None and self.group.exceeded() == "memory"

    def let_go(self) -> None:
        """Ends whatever runs in it. The keeper holds the mounts last, so that nobody else waits for their removal."""
        for descriptor in (self.rules, self.temp, self.mounts, self.order, self.stdin, self.stdout, self.stderr):
            if descriptor >= 0:
                os.close(descriptor)
        self.rules = self.temp = self.mounts = self.order = self.stdin = self.stdout = self.stderr = -1
        self.control.shutdown(_socket.SHUT_WR)


class Cells:
    """Makes cells, and keeps the parts that are slow to make and hold no trace of their last command."""

    def __init__(self, settings: Settings, system: SystemPaths, trees: list[cgroups.Tree], starter: Starter) -> None:
        self._settings, self._starter = settings, starter
        self._groups = cgroups.Pool(trees)
        # Its first version lets no file move between folders. The mounts say all that its rules would.
        mounts_alone = settings.namespaces and settings.landlock < landlock.MOVES_SINCE
        self._rights = 0 if mounts_alone else landlock.handled_rights(settings.landlock)
        self._always_allowed = _always_allowed(settings, system)
        # Nothing else would keep a command from its user's own sockets, and a session bus starts any program.
        self._denies_unix = not (
            settings.namespaces or settings.slots or settings.landlock >= landlock.SOCKET_FILES_SINCE
        )
        self._roots: rootfs.Roots | None = None
        if settings.namespaces:
            self._proc = kernel.new_filesystem("proc")
            self._roots = rootfs.Roots(settings, system, self._proc)
        else:
            self._proc = os.open("/proc", os.O_PATH)
        self._id_maps = IdMaps(settings.group, self._proc)
        self._networks = Networks(self._proc)

    def make(self, shape: Shape, passed: list[int]) -> Cell:
        """`passed` become the command's descriptors from 3 on."""
        cell = Cell(shape)
        cell.control, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        pipe_ends: list[int] = []
        try:
            cell.control.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 1)
            self._enclose(cell)
            cell.order = kernel.file_in_memory("slotrun-order")
            os.ftruncate(cell.order, ticket.REPORT_BYTES + ticket.ORDER_BYTES)
            cell.stdout = self._pipe(shape, pipe_ends)
            cell.stderr = self._pipe(shape, pipe_ends)
            first = [theirs.fileno(), cell.order, *pipe_ends]
            if shape.has_stdin:
                cell.stdin = self._pipe(shape, pipe_ends, inward=True)
            self._starter.start(self._ticket(cell, first, pipe_ends[-1] if shape.has_stdin else -1, passed))
        except BaseException:
            cell.let_go()
            self.release(cell)
            raise
        finally:
            theirs.close()
            for descriptor in pipe_ends:
                os.close(descriptor)
        return cell

    def cost_of_success(self, cell: Cell) -> int | None:
        """Not None if the command is over, although its worker has not been reaped yet."""
        return departure.cost_of_success(cell.worker, self._proc)

    def counters_of(self, cell: Cell) -> WriteCounters:
        return WriteCounters(cell.keeper, cell.shape.uid, self._settings, self._proc)

    def keeper_of(self, cell: Cell) -> int:
        """Ask while the worker waits. The keeper's pid then holds until the cell is let go."""
        return processes.parent_of(cell.worker, self._proc)

    def ticks_of(self, cell: Cell) -> int | None:
        return processes.ticks_below(cell.keeper, self._proc)

    def ask_for_stack(self, cell: Cell) -> None:
        stopping.ask_for_stack(cell.keeper, self._proc)

    def memory_of(self, cell: Cell) -> int:
        try:
            if cell.group and cell.group.memory:
                return cell.group.memory.held()
            return processes.memory_below(cell.keeper, self._proc)
        except OSError:
            return 0

    def release(self, cell: Cell) -> None:
        """Call once every process of the cell is dead."""
        cell.control.close()
        if cell.listener >= 0:
            os.close(cell.listener)
        network = cell.network
        if network and cell.passage:
            cell.passage.when_done(lambda: self._networks.give_back(network))
        elif network:
            self._networks.give_back(network)
        if cell.group:
            self._groups.give_back(cell.group)

    def _enclose(self, cell: Cell) -> None:
        shape, settings = cell.shape, self._settings
        owner = cgroups.Pool.BACKGROUND if shape.is_background else f"uid-{shape.uid}"
        cell.group = self._groups.take(owner, shape.limits)
        if shape.guarded and self._rights:
            cell.rules = landlock.new_ruleset(settings.landlock, self._rights, shape.network == "gated")
        rules = landlock.Ruleset(cell.rules, self._rights if shape.guarded else 0)
        for path, rights, is_folder in self._always_allowed:
            try:
                rules.allow_path(path, rights, is_folder=is_folder)
            except FileNotFoundError:
                continue
        if self._roots and shape.guarded:
            cell.mounts, cell.temp = self._roots.make(shape.uid, shape.name, shape.limits.tmp_mb, cell.group, rules)
        elif shape.guarded:
            for folder in cell.group.paths:
                rules.allow_path(folder, landlock.READ, is_folder=True)
        if self._roots and shape.network != "host":
            cell.network = self._networks.take(shape.network == "gated")
        cell.fitting = Fitting(settings, shape.uid, rules, self._roots, cell.mounts, cell.temp, self._id_maps)
        if shape.image and shape.image.packages:
            # Its libraries are mapped before the request comes.
            cell.fitting.add([Grant(shape.image.packages, "layer", False)])

    def _pipe(self, shape: Shape, ends: list[int], inward: bool = False) -> int:
        reading, writing = os.pipe()
        ours, theirs = (writing, reading) if inward else (reading, writing)
        ends.append(theirs)
        os.set_blocking(ours, False)
        if self._settings.slots:
            # Or `echo > /dev/stderr` would fail: that opens the pipe again, by its owner's rights.
            os.fchown(theirs, shape.uid, self._settings.group)
        return ours

    def _filter(self, shape: Shape) -> bytes:
        settings, denies_unix = self._settings, shape.guarded and self._denies_unix
        has_gate = self._gate_serves_files(shape)
        files = seccomp.file_rules(has_gate, settings.landlock) if settings.lacks_file_rights else b""
        if shape.network != "host" and (settings.seccomp or not settings.namespaces):
            has_scopes = settings.landlock >= landlock.SCOPES_SINCE
            return seccomp.for_network(
                shape.network, shape.guarded, settings.namespaces, has_scopes, denies_unix, files
            ).steps
        return seccomp.for_commands(denies_unix, files).steps if shape.guarded else b""

    def _gate_serves_files(self, shape: Shape) -> bool:
        # A process has one seccomp listener, and a base's observer needs that. There, such calls are refused.
        return shape.guarded and self._settings.gate_serves_files and not shape.makes_base

    def _ticket(self, cell: Cell, first: list[int], stdin: int, passed: list[int]) -> Ticket:
        shape, settings = cell.shape, self._settings
        entrances = cell.group.entrances if cell.group else []
        max_processes = 0
        if settings.slots and not entrances:
            # Counts all of this slot's commands together, which still stops a fork bomb.
            ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1] % (1 << 63)
            max_processes = min(4 * shape.limits.processes, ceiling, 0x7FFFFFFF)
        image = [shape.image.file, shape.image.layout] if shape.image else [-1, -1]
        return Ticket(
            namespaces=settings.namespaces,
            uid=shape.uid if settings.slots else -1,
            gid=settings.group,
            max_processes=max_processes,
            # A base's observer reads its children there, and narrows the rule again before any package runs.
            sees_all_proc=settings.namespaces or shape.makes_base,
            proc_rights=self._rights & (landlock.DEVICE if settings.namespaces else landlock.READ),
            is_gated=shape.network == "gated" or self._gate_serves_files(shape),
            filter=self._filter(shape),
            descriptors=[
                *first,
                cell.rules,
                cell.mounts,
                cell.network.namespace if cell.network else -1,
                *image,
                stdin,
            ],
            cgroups=entrances,
            passed=passed,
        )


def _always_allowed(settings: Settings, system: SystemPaths) -> list[tuple[str, int, bool]]:
    wanted = dict.fromkeys(system.real, landlock.READ) | {"/dev/null": landlock.DEVICE}
    if not settings.namespaces:
        wanted |= {f"/dev/{name}": landlock.DEVICE for name in rootfs.DEVICES}
        wanted |= {f"/proc/{name}": landlock.READ for name in _FACTS_OF_HOST}
        # Process pools need the host's /dev/shm. Their names there are random, and cannot be listed.
        wanted |= {"/proc": landlock.LIST, "/dev/shm": landlock.WRITE & ~landlock.LIST}
        wanted[rootfs.PROCESSORS] = landlock.READ
    return [(path, rights, os.path.isdir(path)) for path, rights in wanted.items()]
