"""One sandbox, as the host sees it."""

from __future__ import annotations

import fcntl
import os
import socket
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from .. import cgroups, kernel
from ..wire import Limits, Refusal
from . import boot, disks, groups, outbound, space, tools, volumes
from .groups import Groups
from .outbound import Rules
from .ranges import Ranges
from .store import Record, Store, locked, read_record, write_record

_MAX_LAYERS = 128
# Where a sandbox puts the files of an OCI image.
_UNPACKED = "unpacked-image"


class Sandbox:
    """Whoever changes one holds the lock on its folder, which `held` and `create` take."""

    def __init__(self, store: Store, sandbox_id: str, record: Record) -> None:
        self._store, self._id, self._record = store, sandbox_id, record
        self._folder = store.sandbox(sandbox_id)

    @staticmethod
    @contextmanager
    def held(store: Store, sandbox_id: str, *, wait: bool = True) -> Iterator[Sandbox]:
        """Without `wait`, BlockingIOError says that another request is at work on it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(store.sandbox(sandbox_id), fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)))
                record = read_record(f"{store.sandbox(sandbox_id)}/record.json")
            except (FileNotFoundError, ValueError):
                raise Refusal("missing", f"there is no sandbox {sandbox_id}") from None
            yield Sandbox(store, sandbox_id, record)

    @staticmethod
    @contextmanager
    def create(store: Store, sandbox_id: str, image_id: str, disk_mb: int) -> Iterator[Sandbox]:
        """The sandbox is removed again if the block fails."""
        folder = store.sandbox(sandbox_id)
        with ExitStack() as stack:
            with locked(store.root, fcntl.LOCK_SH):
                sandbox = Sandbox(store, sandbox_id, {"image": image_id, "layers": store.layers_of(image_id)})
                os.mkdir(folder, 0o700)
                stack.enter_context(locked(folder))
                sandbox._save()
            try:
                disks.make(store, f"{folder}/disk.img", disk_mb)
                yield sandbox
            except BaseException:
                sandbox.remove()
                raise

    @property
    def _groups(self) -> Groups:
        return Groups(self._record.get("cgroups", []))

    def _save(self, **changes: object) -> None:
        # Not flushed: ext4 and its peers write a file that replaces another before the rename.
        self._record.update(changes)
        write_record(f"{self._folder}/record.json", self._record, durable=False)

    def state(self) -> str:
        if self._record.get("pid") not in self._groups.processes():
            return "stopped"
        return "frozen" if self._groups.is_frozen() else "running"

    def usage(self) -> dict[str, int]:
        with suppress(OSError, KeyError):
            disk = os.statvfs(f"/proc/{self._record['pid']}/root")
            used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            return {**self._groups.usage(), "disk_used": used, "disk_total": disk.f_blocks * disk.f_frsize}
        return {}

    def _device(self, **changes: object) -> disks.Device:
        device = disks.Device(f"{self._folder}/disk.img", self._record.get("loop"))
        self._save(loop=device.number, **changes)
        return device

    def start(self, parents: list[cgroups.Tree], limits: Limits, rules: Rules, mounts: dict[str, str]) -> None:
        self.stop()
        try:
            network = boot.new_network()
            ranges, host = Ranges.load(self._store), outbound.host_addresses()
            nft = None if rules.closed else outbound.begin_filtering(network, rules, ranges, host)
            disk = self._device(cgroups=groups.paths_for(parents, self._id))
            Groups.make(parents, self._id, limits)
            plan = boot.Plan(
                sandbox_id=self._id,
                stage=self._store.stage,
                layers=[self._store.layer(name) for name in self._record["layers"]],
                disk=disk,
                volumes={path: volumes.device(self._store, volume_id) for path, volume_id in mounts.items()},
                limits=limits,
                groups=self._groups,
                network=network,
                listener=self._listen(),
            )
            pid, booted = boot.begin(plan)
            for device in (disk, *plan.volumes.values()):
                device.close()
            # No code of the sandbox's runs before this request is answered, so the filter may come last.
            if nft:
                outbound.finish_forwarding(outbound.begin_forwarding(network, self._groups))
                outbound.finish_filtering(nft)
            boot.finish(booted)
            self._save(pid=pid, rules=rules._asdict(), ranges=ranges.stamp, host=host)
        except BaseException:
            self.stop()
            raise

    def _listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        # The whole path could be too long for a socket's.
        os.chdir(self._folder)
        listener.bind("agent.sock")
        listener.listen(1024)
        return listener

    def apply_rules(self, rules: Rules, host: list[str]) -> None:
        """`host` is the host's present addresses."""
        if self.state() == "stopped":
            return
        ranges = Ranges.load(self._store)
        with kernel.closing(os.open(f"/proc/{self._record['pid']}/ns/net", os.O_RDONLY)) as network:
            outbound.finish_filtering(outbound.begin_filtering(network, rules, ranges, host))
            self._save(rules=rules._asdict(), ranges=ranges.stamp, host=host)
            if self._lacks_forwarding(rules):
                outbound.finish_forwarding(outbound.begin_forwarding(network, self._groups))

    def _lacks_forwarding(self, rules: Rules) -> bool:
        """What joins a frozen sandbox's cgroups freezes, so that one gets its network when it is thawed."""
        return not rules.closed and self.state() == "running" and not outbound.is_forwarding(self._record["pid"])

    def _is_filter_stale(self, host: list[str]) -> bool:
        return self._record.get("host") != host or self._record.get("ranges") != Ranges.load(self._store).stamp

    def refresh_filter(self, host: list[str]) -> str | None:
        """Brings the filter up to date. If that fails the sandbox has no network until it works, and this says why."""
        if self.state() == "stopped":
            return None
        rules = Rules(**self._record["rules"])
        try:
            if (not rules.closed and self._is_filter_stale(host)) or self._lacks_forwarding(rules):
                self.apply_rules(rules, host)
        except (OSError, Refusal, subprocess.SubprocessError) as error:
            outbound.end_forwarding(self._groups)
            return str(error)
        return None

    def set_frozen(self, frozen: bool) -> None:
        if self.state() == "stopped":
            raise Refusal("stopped", f"sandbox {self._id} has no processes")
        (self._groups.freeze if frozen else self._groups.thaw)()
        if not frozen:
            self.refresh_filter(outbound.host_addresses())

    def stop(self) -> None:
        """Ends the processes, and with them the mounts. The files stay."""
        if self._record.get("cgroups"):
            self._groups.end()
            disks.retire(self._record.get("loop"))
        with suppress(FileNotFoundError):
            os.unlink(f"{self._folder}/agent.sock")

    def remove(self) -> None:
        self.stop()
        self._store.discard(self._folder)
        # Its template may have been rebuilt since, which leaves the old layers to the sandboxes that use them.
        with suppress(Refusal):
            if self._store.layers_of(self._record["image"]) == self._record["layers"]:
                return
        self._store.remove_unused_layers()

    def capture(self, image_id: str, keep_free: int = 0, *, unpacked: bool = False) -> None:
        """Makes an image of the files, or of the unpacked folder alone. A running sandbox stands still meanwhile."""
        if len(self._record["layers"]) >= _MAX_LAYERS:
            raise Refusal(
                "invalid", f"snapshots and build steps stack {_MAX_LAYERS} deep at most; join steps, or start from base"
            )
        source = f"{self._store.stage}/files" + (f"/{_UNPACKED}" if unpacked else "")
        with self._store.work_folder() as work:
            tools.private_mounts()
            device = self._device()
            device.mount(self._store.stage)
            device.close()
            running = self.state() == "running"
            try:
                if running:
                    self._groups.freeze()
                # Without the overlay's own xattrs, deleted files would return. `--archive` alone skips them in silence.
                copy = ("cp", "--archive", "--preserve=xattr", source, f"{work}/files")
                tools.run_watched(lambda: space.require_free(self._store, keep_free), *copy)
                disk = os.statvfs(self._store.stage)
            finally:
                if running:
                    self._groups.thaw()
                kernel.libc.umount2(os.fsencode(self._store.stage), kernel.MNT_DETACH)
            # A link would become a layer that shows the host's files.
            if not stat.S_ISDIR(os.lstat(f"{work}/files").st_mode):
                raise Refusal("invalid", "the image's root is not a folder")
            tools.run("sync", "--file-system", work)
            size = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            size += space.snapshot_bytes(self._store, self._record["image"])
            self._store.publish(image_id, [] if unpacked else self._record["layers"], f"{work}/files", size=size)
