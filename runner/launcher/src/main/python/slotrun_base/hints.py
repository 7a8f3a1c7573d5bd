"""Tells Python 3.13 and later which folder the script lies in.

Each error about a module's missing name asks whether a file there shadows that module, to suggest renaming it.
A base starts with `-c`, so it would ask the working folder: in a step that is the wrong one, and at import an act.
"""

from __future__ import annotations

import ctypes
import re
import sys

from . import native

_CONFIG_BYTES = 1024
# The end of PyConfig: run_module and run_filename, which are null; sys_path_0; _install_importlib and _init_main.
_END_OF_CONFIG = rb"(?s)\0{16}(.{8})\x01\0\0\0\x01\0\0\0"


class Hints:
    """Made in the base, which from then on has no such folder."""

    def __init__(self) -> None:
        self._field: ctypes.c_void_p | None = None
        if sys.version_info >= (3, 13):
            native.api._Py_GetConfig.restype = native.api.Py_DecodeLocale.restype = ctypes.c_void_p
            config = native.api._Py_GetConfig()
            content = ctypes.string_at(config, _CONFIG_BYTES)
            places = [at.start(1) for at in re.finditer(_END_OF_CONFIG, content) if at.start() % 8 == 0 and any(at[1])]
            if len(places) != 1:
                raise SystemExit("this Python's configuration has an unknown layout")
            self._field = ctypes.c_void_p.from_address(config + places[0])
            self._field.value = None

    def set_folder(self, first_path_entry: str) -> None:
        if self._field is not None:
            self._field.value = native.api.Py_DecodeLocale(native.encoded(first_path_entry), None)
