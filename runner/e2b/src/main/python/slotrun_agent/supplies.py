"""Slotrun's own files in a sandbox. They are written at each start, so no template holds a stale copy."""

from __future__ import annotations

import os

from slotrun_launcher import kernel
from slotrun_launcher.sandboxes import tools
from slotrun_launcher.sandboxes.recipes import HELPER_FOLDER

KERNELS = "/run/slotrun/kernels"


def _read_all() -> dict[str, bytes]:
    package = os.path.dirname(os.path.abspath(__file__))
    sources = {f"{HELPER_FOLDER}/agentworks_output/__init__.py": f"{package}/../agentworks_output/__init__.py"}
    for name in os.listdir(f"{package}/kernels"):
        if not name.startswith("__"):
            sources[f"{KERNELS}/{name}"] = f"{package}/kernels/{name}"
    return {target: kernel.read_file(source) for target, source in sources.items()}


_FILES = _read_all()


def install() -> None:
    for path, content in _FILES.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        tools.write(path, content)
