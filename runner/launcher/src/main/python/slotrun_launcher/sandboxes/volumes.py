"""Volumes: disks that any number of sandboxes mount, each through its own idmap."""

from __future__ import annotations

import os
import resource
import socket
import struct
from contextlib import suppress

from slotrun_agent import server, volume_content

from .. import kernel, seccomp
from ..wire import Refusal
from . import disks, tools
from .store import Store, locked, read_record, write_record

_CHOWN, _DAC_OVERRIDE, _FOWNER, _FSETID = 1, 2, 8, 16
_MEMORY_A_REQUEST, _SECONDS_A_REQUEST, _NICENESS = 256 << 20, 120, 10


def create(store: Store, volume_id: str, size_mb: int) -> None:
    with store.work_folder() as work:
        os.mkdir(f"{work}/volume", 0o700)
        disks.make(store, f"{work}/volume/disk.img", size_mb)
        tools.run("sync", f"{work}/volume/disk.img")
        write_record(f"{work}/volume/record.json", {"loop": None})
        os.rename(f"{work}/volume", store.volume(volume_id))
    _mount(store, volume_id)
    os.chown(f"{store.stage}/files", volume_content.USER_ID, volume_content.USER_ID)
    os.chmod(f"{store.stage}/files", 0o755)


def device(store: Store, volume_id: str) -> disks.Device:
    folder = store.volume(volume_id)
    try:
        with locked(folder):
            last = read_record(f"{folder}/record.json")["loop"]
            attached = disks.Device(f"{folder}/disk.img", last)
            if attached.number != last:
                write_record(f"{folder}/record.json", {"loop": attached.number}, durable=False)
            return attached
    except FileNotFoundError:
        raise Refusal("missing", f"there is no volume {volume_id}") from None


def _mount(store: Store, volume_id: str) -> None:
    tools.private_mounts()
    attached = device(store, volume_id)
    attached.mount(store.stage)
    attached.close()


def remove(store: Store, volume_id: str) -> None:
    folder = store.volume(volume_id)
    with suppress(FileNotFoundError), locked(folder):
        number = read_record(f"{folder}/record.json")["loop"]
        store.discard(folder)
        disks.retire(number)


def serve_content(store: Store, volume_id: str, connection: socket.socket) -> None:
    """Answers one request, with the volume as the root folder, so that no link in it leads to the host."""
    _mount(store, volume_id)
    files = f"{store.stage}/files"
    kernel.mount(files, files, flags=kernel.MS_BIND)
    server.forget_imports()
    _limit_this_process()
    own_descriptors = os.open("/proc/self/fd", os.O_PATH)
    kernel.pivot_into(files)
    kernel.close_all_but(connection.fileno(), own_descriptors)
    kept = _CHOWN | _DAC_OVERRIDE | _FOWNER | _FSETID
    seccomp.deny_list().install()
    kernel.checked(kernel.libc.capset(struct.pack("Ii", 0x20080522, 0), struct.pack("II16x", kept, kept)), "capset")
    server.answer(connection, volume_content.operations(own_descriptors))


def _limit_this_process() -> None:
    """What a volume holds decides how much work a request is, and no sandbox's cgroups bound it."""
    memory = int(kernel.read_file("/proc/self/statm").split()[0]) * resource.getpagesize() + _MEMORY_A_REQUEST
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS_A_REQUEST, _SECONDS_A_REQUEST))
    os.nice(_NICENESS)
