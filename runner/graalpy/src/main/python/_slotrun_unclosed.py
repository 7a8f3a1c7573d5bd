"""Finishes what a step left open.

CPython does that when an object's last reference goes. GraalPy counts no references, so
`gzip.open(path, "w").write(data)` would leave a broken file. Here it happens at exit, or when the file is opened again.
"""

import _io
import builtins
import io
import os
import sys
from abc import ABCMeta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_ARCHIVERS = ("gzip", "lzma", "zipfile", "tarfile", "wave")
_build_class = builtins.__build_class__
_files: "list[tuple[Any, str | None]]" = []  # from open(), each with its absolute path
_objects: "dict[int, Any]" = {}  # all others, each after those that it writes to
_prune_at = 64


class _Open:
    """An object and not a function, because a class that keeps `open` as an attribute must not get a method."""

    __name__ = __qualname__ = "open"

    def __call__(self, file: "Any", mode: str = "r", *arguments: "Any", **options: "Any") -> "Any":
        path = os.path.abspath(os.fsdecode(file)) if isinstance(file, (str, bytes, os.PathLike)) else None
        for earlier, where in _files[:] if path and _objects else ():
            if where == path and not earlier.closed:
                _finish_writers_of(earlier, unless_in_use=set(mode).isdisjoint("wa"))
        _flush_files()
        opened = _io.open(file, mode, *arguments, **options)
        if opened.writable():
            _files.append((opened, path))
        return opened


class _StandIn(ABCMeta):
    """For a subclass that takes a built-in class's place, and counts that one's instances as its own."""

    def __instancecheck__(cls, instance: object) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__base__) if cls in _STAND_INS else super().__subclasscheck__(other)  # type: ignore[arg-type]


def _noting(init: "Any") -> "Callable[..., None]":
    def __init__(self: object, /, *arguments: object, **options: object) -> None:
        init(self, *arguments, **options)
        _note(self)

    vars(__init__)["__wrapped__"] = init
    return __init__


_BUFFERS: "tuple[Any, ...]" = (_io.TextIOWrapper, _io.BufferedWriter, _io.BufferedRandom)
_STAND_INS = tuple(
    _StandIn(real.__name__, (real,), {"__init__": _noting(real.__init__), "__module__": "_io"}) for real in _BUFFERS
)


def _build_noting_class(*arguments: "Any", **options: "Any") -> "Any":
    made = _build_class(*arguments, **options)
    if isinstance(made, type) and "__init__" in vars(made):
        if issubclass(made, _io._IOBase) or any("__del__" in vars(base) for base in made.__mro__):
            made.__init__ = _noting(vars(made)["__init__"])  # type: ignore[misc]
    return made


def install() -> None:
    vars(builtins).update(open=_Open(), __build_class__=_build_noting_class)
    vars(io).update({each.__name__: each for each in _STAND_INS}, open=builtins.open)


def finish() -> None:
    """Call at exit, once no thread or exit handler is left."""
    while _objects:
        _finish(_objects.popitem()[1])
    _flush_files()


def _note(made: object) -> None:
    global _prune_at
    _objects.pop(id(made), None)
    _objects[id(made)] = made
    if len(_objects) > _prune_at:
        for key, each in list(_objects.items()):
            if isinstance(each, _io._IOBase) and not _is_open_for_writing(each):
                _objects.pop(key, None)
        _prune_at = 2 * len(_objects) + 64


def _is_open_for_writing(stream: "Any") -> bool:
    try:
        return bool(not stream.closed and stream.writable())
    except Exception:
        return False


def _finish_writers_of(file: object, unless_in_use: bool) -> None:
    layers = [file]
    for each in list(_objects.values()):
        if type(each) in _STAND_INS or type(each).__module__ in _ARCHIVERS:
            parts = [getattr(each, "buffer", None), *vars(each).values()]
            if any(part is layer for part in parts for layer in layers):
                layers.append(each)
    if not (unless_in_use and _is_named(layers[1:])):
        for layer in reversed(layers[1:]):
            _finish(_objects.pop(id(layer), None))


def _is_named(objects: "list[Any]") -> bool:
    """Whether a variable of a running function holds one, as when a zip file comes upon itself in a folder."""
    wanted = set(map(id, objects))
    frame: Any = sys._getframe()
    while frame and wanted:
        if frame.f_globals is not globals():
            if not wanted.isdisjoint(map(id, [*frame.f_locals.values(), *frame.f_globals.values()])):
                return True
        frame = frame.f_back
    return False


def _finish(left: "Any") -> None:
    try:
        if isinstance(left, _BUFFERS):
            # Not closed: it may be wrapped around stdout.
            if _is_open_for_writing(left):
                left.flush()
        elif any("__del__" in vars(base) for base in type(left).__mro__ if base.__module__ not in ("io", "_io")):
            left.__del__()
        elif not left.closed:
            left.close()
    except Exception as error:
        print(f"Exception ignored in closing a {type(left).__name__}: {error!r}", file=sys.stderr)


def _flush_files() -> None:
    for entry in _files[:]:
        try:
            entry[0].flush()
        except (OSError, ValueError, RuntimeError):
            if entry in _files:
                _files.remove(entry)  # It is closed, or its owner will meet the same error.
