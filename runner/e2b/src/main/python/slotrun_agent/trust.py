"""Makes the sandbox trust the authority that the service signs with when it sets headers in HTTPS requests."""

from __future__ import annotations

import os
from contextlib import suppress

from slotrun_launcher import kernel

from . import files
from .channel import Channel, Message

# The service names the first in each command's variables. The last is what update-ca-certificates builds that from.
_BUNDLE, _FEDORA, _SOURCE = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/usr/local/share/ca-certificates/slotrun.crt",
)
_LARGEST = 8 << 20


def add(_channel: Channel, message: Message) -> Message:
    certificate = message["request"]["certificate"].encode()
    with suppress(FileNotFoundError):
        _append(_FEDORA, 0, certificate)
        if not os.path.lexists(_BUNDLE):
            files.make_parents(_BUNDLE)
            os.symlink(_FEDORA, _BUNDLE)
    for path in (_BUNDLE, _SOURCE):
        files.make_parents(path)
        _append(path, os.O_CREAT, certificate)
    return {}


def _append(path: str, flags: int, certificate: bytes) -> None:
    with kernel.closing(files.open_file(path, os.O_RDWR | os.O_APPEND | flags, 0o644 if flags else 0)) as bundle:
        if certificate not in os.read(bundle, _LARGEST):
            os.write(bundle, b"\n" + certificate)
