"""Sparse ext4 images on loop devices, which give a sandbox or a volume a size that it cannot exceed."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
from contextlib import suppress

from .. import kernel
from ..wire import Refusal
from . import tools
from .store import Store

_CONFIGURE, _GET_STATUS, _REMOVE, _GET_FREE = 0x4C0A, 0x4C05, 0x4C81, 0x4C82
_AUTOCLEAR, _DIRECT_IO = 4, 16
_BLOCK = 4096
_DEVICES_AT_BOOT = 8


def make(store: Store, path: str, size_mb: int) -> None:
    """Copies an empty file system, which is ten times as fast as making one. It holds `files` and `work`."""
    blank = f"{store.root}/blanks/{size_mb}.img"
    if not os.path.exists(blank):
        _make_blank(store, blank, size_mb)
    with open(blank, "rb", 0) as source, open(path, "xb", 0) as copy:
        copy.truncate(size_mb << 20)
        end = 0
        while (start := _next_data(source.fileno(), end)) is not None:
            end = os.lseek(source.fileno(), start, os.SEEK_HOLE)
            if os.pwrite(copy.fileno(), os.pread(source.fileno(), end - start, start), start) != end - start:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _next_data(descriptor: int, offset: int) -> int | None:
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None


def _make_blank(store: Store, blank: str, size_mb: int) -> None:
    with store.work_folder() as work:
        for name, mode in (("content", 0o755), ("content/files", 0o1777), ("content/work", 0o700)):
            os.mkdir(f"{work}/{name}", mode)
        lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0"
        options = ["-q", "-m0", f"-b{_BLOCK}", "-I256", "-O^resize_inode,sparse_super2", "-E", lazily]
        tools.run("mkfs.ext4", *options, "-d", f"{work}/content", f"{work}/made.img", f"{size_mb}M")
        tools.run("cp", "--sparse=always", f"{work}/made.img", f"{work}/blank.img")
        tools.run("sync", f"{work}/blank.img")
        os.rename(f"{work}/blank.img", blank)


class Device:
    """An image's loop device. It comes loose by itself once it is neither open nor mounted."""

    def __init__(self, image: str, last_number: int | None) -> None:
        """An image must never have two devices, so the caller holds its lock and records the number."""
        descriptor = None if last_number is None else open_if_attached(image, last_number)
        if descriptor is None or last_number is None:
            self.number, self.descriptor = _attach(image)
        else:
            self.number, self.descriptor = last_number, descriptor

    def mount(self, target: str) -> None:
        flags = kernel.MS_NODEV
        kernel.mount(
            f"/dev/loop{self.number}", target, "ext4", flags, "noinit_itable,discard,no_prefetch_block_bitmaps"
        )

    def close(self) -> None:
        os.close(self.descriptor)


def open_if_attached(image: str, number: int) -> int | None:
    try:
        descriptor = os.open(f"/dev/loop{number}", os.O_RDONLY)
    except OSError:
        return None
    with suppress(OSError):
        status = os.stat(image)
        if struct.unpack_from("QQ", fcntl.ioctl(descriptor, _GET_STATUS, bytes(232))) == (status.st_dev, status.st_ino):
            return descriptor
    os.close(descriptor)
    return None


def _attach(image: str) -> tuple[int, int]:
    try:
        control = os.open("/dev/loop-control", os.O_RDWR)
    except OSError as error:
        raise Refusal("unavailable", f"sandboxes need loop devices ({error}); run: modprobe loop") from None
    with kernel.closing(control), kernel.closing(os.open(image, os.O_RDWR)) as backing:
        # Between finding a free device and taking it, another request could take or remove it.
        fcntl.flock(control, fcntl.LOCK_EX)
        settings = struct.pack("II52xI240x", backing, _BLOCK, _AUTOCLEAR | _DIRECT_IO)
        for _ in range(100):
            number = fcntl.ioctl(control, _GET_FREE)
            with kernel.closing(os.open(f"/dev/loop{number}", os.O_RDWR)) as device:
                try:
                    fcntl.ioctl(device, _CONFIGURE, settings)
                except OSError as error:
                    if error.errno != errno.EBUSY:
                        raise
                    continue
                return number, os.open(f"/dev/loop{number}", os.O_RDONLY)
    raise OSError("no loop device is free")


def retire(number: int | None) -> None:
    """Removes a device that was added on demand. The kernel refuses if it is in use again."""
    if number is not None and number >= _DEVICES_AT_BOOT:
        with suppress(OSError), kernel.closing(os.open("/dev/loop-control", os.O_RDWR)) as control:
            fcntl.flock(control, fcntl.LOCK_EX)
            fcntl.ioctl(control, _REMOVE, number)
