"""Hands a workflow step's value to its runner, and reads what the runner gave the step.

This module imports only what every interpreter has already loaded, and the C half of `json`. That keeps a step's start
short, and a `random.py` or `token.py` beside the step cannot break it.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    _Convert = Callable[[Any], Any]

_json: "Any"
try:
    import _json
except ImportError:
    _json = None

__all__ = ["artifact_path", "get_input", "get_item", "get_output", "set_output"]

# The runner keeps this command's input beside the package, in a folder whose name no other command has.
_staged: str = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")


def set_output(value: "Any", default: "_Convert | None" = None) -> None:
    """Makes `value` this step's result. The last successful call wins, and a failed one changes nothing.

    NumPy's integers, finite floats, booleans and arrays of them are converted exactly. `default` converts the other
    objects that JSON has no form for, as in `json.dumps`.

    Raises TypeError for such an object, ValueError for a value that JSON would alter (NaN, keys that collide),
    RuntimeError without an absolute STEP_OUTPUT_DIR, and OSError if the write fails.
    """
    folder = os.environ.get("STEP_OUTPUT_DIR", "")
    if not os.path.isabs(folder):
        found = f"is {folder!r}" if folder else "is not set"
        raise RuntimeError(f"STEP_OUTPUT_DIR {found}; set it to an absolute folder, or use `slotrun run`")
    _replace_result(folder, _encode(value, default))


def get_input() -> "Any":
    """Returns the run's input. Raises LookupError if the run has none."""
    try:
        return _load(os.path.join(_staged, "input.json"))
    except FileNotFoundError:
        pass
    if os.environ.get("VAR_INPUT"):
        return _decode(os.environ["VAR_INPUT"])
    if os.environ.get("WORKFLOW_TRIGGER_INPUT_FILE"):
        return _load(os.environ["WORKFLOW_TRIGGER_INPUT_FILE"])
    raise LookupError("this run has no input; pass --input, or set VAR_INPUT to JSON text")


def get_item() -> "Any":
    """Returns the item that this step of a loop is for. Raises LookupError outside a loop."""
    try:
        return _load(os.path.join(_staged, "item.json"))
    except FileNotFoundError:
        raise LookupError('this step has no item; give its node a "for_each" in planning/plan.json') from None


def get_output(step_id: str) -> "Any":
    """Returns the value of an earlier node of this Relay run. Raises LookupError if there is none."""
    return _load(_staged_path("outputs", step_id, "no earlier step with a result"))


def artifact_path(id: str) -> str:
    """Returns the read-only folder of an artifact that was loaded for this step. Raises LookupError if none was."""
    return _staged_path("artifacts", id, "no loaded artifact")


def _staged_path(section: str, name: str, missing: str) -> str:
    try:
        known: dict[str, str] = _load(os.path.join(_staged, "context.json")).get(section, {})
    except FileNotFoundError:
        known = {}
    if name not in known:
        others = "there are: " + ", ".join(map(repr, known)) if known else "there are none"
        raise LookupError(f"{missing} is named {name!r}; {others}")
    return known[name]


def _replace_result(folder: str, content: bytes) -> None:
    command = os.path.basename(_staged).partition("output-helper-")[2]
    draft = os.path.join(folder, f".result-{command}-{os.urandom(8).hex()}")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o660)
    except FileNotFoundError as error:
        raise FileNotFoundError(error.errno, "STEP_OUTPUT_DIR does not exist; make it first", folder) from None
    try:
        try:
            if hasattr(os, "fchmod"):
                os.fchmod(descriptor, 0o660)
            rest = memoryview(content)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
            if command:
                _sign(descriptor, command)
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        os.replace(draft, os.path.join(folder, "result.json"))
    except BaseException:
        try:
            os.unlink(draft)
        except OSError:
            pass
        raise


def _sign(descriptor: int, command: str) -> None:
    """Says which command wrote the file, for when several share one output folder."""
    try:
        status = os.fstat(descriptor)
        os.setxattr(descriptor, "user.slotrun.writer", f"{command}:{status.st_mtime_ns}:{status.st_size}".encode())
    except (AttributeError, OSError):
        pass  # The runner refuses an unsigned result that it cannot attribute.


def _encode(value: "Any", default: "_Convert | None") -> bytes:
    converted: dict[int, tuple[Any, Any]] = {}

    def convert(unknown: "Any") -> "Any":
        if _is_numpy_number(unknown) and (default is None or _is_finite(unknown)):
            return unknown.tolist()
        if default is None:
            raise TypeError
        # Remembered, so that a second pass does not call the user's function again.
        if id(unknown) not in converted:
            converted[id(unknown)] = (unknown, unknown)
            converted[id(unknown)] = (unknown, default(unknown))
        return converted[id(unknown)][1]

    try:
        try:
            text = _dumps(value, convert)
        except TypeError as error:
            # The encoder has no hook for keys.
            if not str(error).startswith("keys must be"):
                raise
            text = _dumps(_with_plain_keys(value, {}), lambda unknown: _with_plain_keys(convert(unknown), {}))
        content = text.encode()
        if _may_have_converted_keys(content):
            _decode(text, _refuse_repeated_keys)
        return content
    except RecursionError:
        raise ValueError("value is nested too deeply for JSON; flatten it") from None
    except (TypeError, ValueError):
        fault = next(_faults(value, "value", {}, None if default is None else converted), None)
        if fault is None:
            raise
    raise fault


def _is_from(package: str, value: object) -> bool:
    return str(type(value).__module__).partition(".")[0] == package


def _is_numpy_number(value: "Any") -> bool:
    """Or an array of them, which Python's own types hold exactly. Another package's subclass may carry a unit."""
    dtype: Any = getattr(value, "dtype", None) if _is_from("numpy", value) else None
    return dtype is not None and dtype.kind in "biuf" and dtype.itemsize <= 8 and hasattr(value, "tolist")


def _is_finite(numbers: "Any") -> bool:
    return numbers.dtype.kind != "f" or not ((numbers != numbers) | (abs(numbers) == float("inf"))).any()


def _plain_key(key: "Any") -> "Any":
    return key.tolist() if _is_numpy_number(key) else key


def _with_plain_keys(value: "Any", copies: "dict[int, Any]") -> "Any":
    """A copy, in which a cycle is still a cycle."""
    if id(value) not in copies:
        if isinstance(value, dict):
            copy = copies[id(value)] = {}
            copy.update((_plain_key(key), _with_plain_keys(item, copies)) for key, item in value.items())
        elif isinstance(value, (list, tuple)):
            items = copies[id(value)] = []
            items.extend(_with_plain_keys(item, copies) for item in value)
    return copies.get(id(value), value)


def _dumps(value: "Any", convert: "_Convert") -> str:
    try:
        encode = _json.make_encoder({}, convert, _json.encode_basestring, None, ":", ",", False, False, False)
    except (AttributeError, TypeError):
        import json

        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=convert)
    return "".join(encode(value, 0))


def _may_have_converted_keys(content: bytes) -> bool:
    """Only a key that was a number, a bool or None can collide, and such a key ends in one of four ways."""
    if b"{" not in content:
        return False
    plain = content.translate(_DIGITS_AS_ZERO)
    return b'0":' in plain or b'"true":' in plain or b'"false":' in plain or b'"null":' in plain


def _refuse_repeated_keys(pairs: "list[tuple[str, Any]]") -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two keys of one object are the same once they are strings; rename one")


class _Decoding:
    """The settings that the C scanner reads."""

    strict = True
    object_hook = None
    parse_float = parse_constant = float
    parse_int = int

    def __init__(self, object_pairs_hook: "_Convert | None") -> None:
        self.object_pairs_hook = object_pairs_hook


def _decode(text: str, pairs_hook: "_Convert | None" = None) -> "Any":
    text = text.lstrip("\ufeff").strip(" \t\r\n")
    try:
        value, end = _json.make_scanner(_Decoding(pairs_hook))(text, 0)
        if end == len(text):
            return value
    except Exception:
        pass  # `json` finds the same fault, and words it.
    import json

    return json.loads(text, object_pairs_hook=pairs_hook)


def _load(path: str) -> "Any":
    with open(path, "rb") as file:
        return _decode(file.read().decode())


def _faults(
    value: "Any", place: str, parents: "dict[int, str]", converted: "dict[int, tuple[Any, Any]] | None"
) -> "Iterator[Exception]":
    """Yields what JSON cannot hold, with its place. Only called once encoding has failed."""
    if value is None or isinstance(value, (str, int, float)):
        yield from _scalar_faults(value, place)
        return
    if id(value) in parents:
        yield ValueError(f"{place} is {parents[id(value)]} again, a cycle; JSON holds only trees")
        return
    parents = {**parents, id(value): place}
    if isinstance(value, dict):
        seen: dict[str, Any] = {}
        for given, item in value.items():
            key = _plain_key(given)
            if not (key is None or isinstance(key, (str, int, float))):
                yield TypeError(f"{place} has a key that is {_describe(key)}; convert it with str()")
            yield from _scalar_faults(key, f"a key of {place}")
            name = _dumps(key, str)
            quoted = name if isinstance(key, str) else f'"{name}"'
            if seen.setdefault(quoted, key) is not key:
                yield ValueError(f"{place} has the keys {seen[quoted]!r} and {key!r}, both {quoted}; rename one")
            yield from _faults(item, f"{place}[{name if isinstance(key, str) else key}]", parents, converted)
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from _faults(item, f"{place}[{index}]", parents, converted)
    elif _is_numpy_number(value) and (converted is None or id(value) not in converted):
        yield from _faults(value.tolist(), place, parents, converted)
    elif converted is None:
        yield TypeError(f"{place} is {_describe(value)}, which JSON cannot hold; {_remedy(value)}")
    elif converted.get(id(value), (value, value))[1] is not value:
        yield from _faults(converted[id(value)][1], place, parents, converted)


def _scalar_faults(value: "str | float | None", place: str) -> "Iterator[Exception]":
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            code = f"U+{ord(value[error.start]):04X}"
            yield ValueError(f"{place} holds a lone surrogate, {code}; use .encode(errors='replace').decode()")
    elif isinstance(value, float):
        if value != value or abs(value) == float("inf"):
            yield ValueError(f"{place} is {float.__repr__(value)}, which JSON cannot hold; use None or a string")
    elif isinstance(value, int):
        try:
            int.__repr__(value)
        except ValueError:
            yield ValueError(f"{place} is an integer with more digits than Python converts; use hex()")


def _describe(value: object) -> str:
    kind = type(value)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    return f"a {module}{kind.__qualname__}"


def _remedy(value: "Any") -> str:
    """Code that can be pasted: after the value if it starts with a dot, or else with the value in place of `...`."""
    # Not hasattr: an Enum's class can be iterated, and a frame answers to the names of its columns.
    has = {name for kind in type(value).__mro__ for name in vars(kind)}
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if kinds & {"NaTType", "NAType"}:
        return "use None"
    if "Enum" in kinds:
        return "use .value" if isinstance(value.value, (str, int)) else "use .name"
    if _is_from("numpy", value) and "dtype" in has:
        return _numpy_remedy(value)
    if kinds & {"DataFrame", "Series", "LazyFrame"} and has & {"notna", "fill_nan"}:
        cells = _pandas_cells(value) if "notna" in has else _polars_cells(value, kinds)
        return f"use {cells}, and default=str for any dates"
    if isinstance(value, (set, frozenset)) and _works(sorted, value):
        return "use sorted(...)"
    if isinstance(value, (bytes, bytearray)):
        return "use .decode()" if _works(bytes.decode, bytes(value)) else "use base64.b64encode(...).decode()"
    if kinds & {"Decimal", "Fraction", "complex", "UUID", "UserString", "BaseException", "_IPAddressBase", "tzinfo"}:
        return "use str(...)"
    for needed, code in (
        ("__fspath__", "os.fsdecode(...)"),
        ("__dataclass_fields__", "dataclasses.asdict(...)"),
        ("model_dump", '.model_dump(mode="json")'),
        ("total_seconds", ".total_seconds()"),
        ("isoformat", ".isoformat()"),
        ("tolist", ".tolist()"),
        ("to_pylist", ".to_pylist()"),
        ("keys __getitem__", "dict(...)"),
        ("__iter__", "list(...)"),
    ):
        if has.issuperset(needed.split()):
            return f"use {code}"
    return "convert it, or pass default="


def _numpy_remedy(value: "Any") -> str:
    """`.tolist()` alone would turn a time in nanoseconds into a bare integer."""
    kind = value.dtype.kind
    if kind in "mM" and value.ndim == 0 and value != value:
        return "use None"
    if kind == "m":
        return 'use ... / numpy.timedelta64(1, "s")'
    if kind == "f":
        return "use .astype(float)"
    return "use .astype(str).tolist()" if kind in "McS" else "use .tolist()"


def _pandas_cells(table: "Any") -> str:
    """`to_json` would round the floats. An index that is more than row numbers becomes columns."""
    cells = ".astype(object).where(pandas.notna, None)"
    if table.ndim == 2 and (table.columns.nlevels > 1 or not table.columns.is_unique):
        # Such names cannot be a record's keys.
        return f'{cells}.to_dict("split")'
    names = set(table.index.names) - {None}
    labelled = bool(names) or (len(table) > 0 and table.index.dtype.kind != "i")
    if table.ndim == 1:
        return f'.to_frame("value").reset_index(){cells}.to_dict("records")' if labelled else f"{cells}.tolist()"
    return f'{".reset_index()" if labelled and names.isdisjoint(table.columns) else ""}{cells}.to_dict("records")'


def _polars_cells(table: "Any", kinds: "set[str]") -> str:
    if "Series" in kinds:
        return ".fill_nan(None).to_list()" if table.dtype.is_float() else ".to_list()"
    return f"{'.collect()' if 'LazyFrame' in kinds else ''}.fill_nan(None).to_dicts()"


def _works(convert: "_Convert", value: object) -> bool:
    try:
        convert(value)
    except (TypeError, ValueError):
        return False
    return True
