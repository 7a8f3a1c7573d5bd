"""The launcher's own programs, as files in memory: their folder may be closed to slots, or mounted noexec."""

from __future__ import annotations

import functools
import marshal
import os
from importlib.machinery import SourceFileLoader

from . import kernel

_HOME = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_NATIVE = f"{_HOME}/native/{os.uname().machine}"

# Runs with the image as descriptor 3, the bundle as 4, the shim as 5 and the recipe as 6.
# It leaves no frame of C beneath `main`.
BASE_BOOTSTRAP = """import sys; fresh = set(sys.modules); del sys.path[0]
import marshal, os
class Bundle:
    codes = marshal.loads(os.pread(4, 1 << 22, 0))
    def find_spec(self, name, *_):
        return type(sys.__spec__)(name, self, is_package="." not in name) if name in self.codes else None
    def create_module(self, spec): pass
    def exec_module(self, module): exec(marshal.loads(self.codes[module.__name__]), vars(module))
sys.meta_path.insert(0, Bundle())
from slotrun_base import main; main(fresh)"""


def starter() -> int:
    if not os.path.exists(f"{_NATIVE}/starter"):
        raise SystemExit(f"this Slotrun was not built for {os.uname().machine}; build it on such a host")
    return kernel.sealed_file("slotrun-starter", kernel.read_file(f"{_NATIVE}/starter"))


def can_make_bases() -> bool:
    return os.path.exists(f"{_NATIVE}/shim.so")


@functools.cache
def base_files() -> tuple[int, int]:
    """The bundle of compiled modules, and the shim."""
    sources = {"agentworks_output": f"{_HOME}/agentworks_output/__init__.py"}
    for file in os.listdir(f"{_HOME}/slotrun_base"):
        if file.endswith(".py"):
            sources[f"slotrun_base.{file[:-3]}".removesuffix(".__init__")] = f"{_HOME}/slotrun_base/{file}"
    codes = {name: marshal.dumps(SourceFileLoader(name, path).get_code(name)) for name, path in sources.items()}
    codes["helper source"] = kernel.read_file(sources["agentworks_output"])
    shim = kernel.read_file(f"{_NATIVE}/shim.so")
    return kernel.sealed_file("slotrun-base", marshal.dumps(codes)), kernel.sealed_file("slotrun-shim", shim)
