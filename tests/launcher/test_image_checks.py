"""A package can write its base's manifest, so the launcher refuses any that is not sound."""

import json
import os
import sys

import pytest

from support import ROOT

sys.path.insert(0, str(ROOT / "build/slotrun/lib/python"))
from slotrun_launcher import kernel
from slotrun_launcher.images import Image, Origin
from slotrun_launcher.wire import Refusal

SOUND = {
    "entry": 0,
    "bounds": [0] * 11,
    "actions": [[3, 1 << 20, 4096, 3, 0]],
    "summary": {},
    "sources": [["/usr", "a"]],
}
FORGED = {
    "a name that is no text": {"sources": [["/usr", "\ud800"]]},
    "a name that leads out": {"sources": [["/usr", "../root"]]},
    "an absolute name": {"sources": [["/usr", "/root"]]},
    "a folder that is not granted": {"sources": [["/root", ""]]},
    "a folder through a link": {"sources": [["/proc/self/root", ""]]},
    "a library that is not granted": {"actions": [[0, 1, 1, 1, "/root/secret"]]},
    "a library through dots": {"actions": [[0, 1, 1, 1, "/usr/../root/secret"]]},
    "a mapping over the worker": {"actions": [[3, 0x2000000000 - 4096, 8192, 3, 0]]},
    "a copy from beyond the file": {"actions": [[5, 1 << 20, 1 << 20, 0, 0]]},
    "another advice": {"actions": [[7, 1 << 20, 4096, 100, 0]]},
    "too many mappings": {"actions": SOUND["actions"] * 20_001},
    "a wrong type": {"entry": "x"},
    "no summary": {"summary": 7},
}


def image_of(manifest, hidden_bytes=0):
    text = json.dumps(manifest).encode()
    file = kernel.file_in_memory("test")
    try:
        os.write(file, text + len(text).to_bytes(8, "little"))
        if hidden_bytes:
            assert kernel.libc.fallocate(file, 1, 0, hidden_bytes) == 0  # FALLOC_FL_KEEP_SIZE
        return Image(os.dup(file), Origin(1, ""), ["/usr", "/proc"])
    finally:
        os.close(file)


@pytest.mark.parametrize("name", FORGED)
def test_a_forged_manifest_is_refused(name):
    with pytest.raises(Refusal, match="not sound"):
        image_of(SOUND | FORGED[name])


def test_an_image_is_sealed_and_charged_for_every_page():
    image = image_of(SOUND, hidden_bytes=8 << 20)
    assert image.bytes >= 8 << 20
    with pytest.raises(PermissionError):
        os.pwrite(image.file, b"x", 0)
    image.close()
