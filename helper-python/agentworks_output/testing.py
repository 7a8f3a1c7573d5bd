"""Runs a step inside a test, with what its runner would have given it."""

from __future__ import annotations

import os
import runpy
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union
from unittest import mock

from . import _decode, _encode

__all__ = ["Step", "run_step"]

_Path = Union[str, "os.PathLike[str]"]
_Files = Mapping[str, Union[str, bytes]]
_UNSET: Any = object()
_RESULT = "result.json"
# What the shell of whoever runs the tests must not slip into a step.
_OF_RUNNER = ("VAR_", "SECRET_", "STEP_", "WORKFLOW_")


@dataclass(frozen=True)
class Step:
    """What a step left in STEP_OUTPUT_DIR, by path."""

    files: Mapping[str, bytes]

    @property
    def value(self) -> Any:
        """As the next node would read it. Raises LookupError if there is none, which is not the same as None."""
        if _RESULT not in self.files:
            raise LookupError("the step set no value; call set_output in it")
        return _decode(self.files[_RESULT].decode())


def run_step(
    script: _Path,
    *,
    input: Any = _UNSET,
    outputs: Mapping[str, Any] | None = None,
    artifacts: Mapping[str, _Path | _Files] | None = None,
    item: Any = _UNSET,
    files: _Files | None = None,
    env: Mapping[str, _Path] | None = None,
    args: Sequence[str] = (),
) -> Step:
    """Runs a script as `__main__` in this process, unconfined, one at a time. Whatever it raises is passed on.

    `outputs` are earlier nodes' values, by id, and `files` their other files, by `<id>/<path>`. An artifact is a
    folder, a file, or contents by path.
    """
    __tracebackhide__ = True
    main = Path(script).resolve()
    if not main.is_file():
        raise FileNotFoundError(f"{main} is no file; name the step's script, such as code/<id>/main.py")
    with tempfile.TemporaryDirectory(prefix="slotrun-step-") as folder:
        run = Path(folder).resolve()
        execution = run / "execution"
        own = execution / main.parent.name
        if own.name in (outputs or {}):
            own = run / "output"
        given = {"input.json": input, "item.json": item}
        _write(run, {name: _encode(value, None) for name, value in given.items() if value is not _UNSET})
        _write(execution, files or {})
        _write(execution, {f"{node}/{_RESULT}": _encode(value, None) for node, value in (outputs or {}).items()})
        own.mkdir(parents=True, exist_ok=True)
        context = {
            "outputs": {node: str(execution / node / _RESULT) for node in outputs or {}},
            "artifacts": {
                name: _load(source, run / "artifacts" / str(number))
                for number, (name, source) in enumerate((artifacts or {}).items())
            },
        }
        _write(run, {"context.json": _encode(context, None)})
        variables: dict[str, _Path] = {"RUN_FOLDER": run, "STEP_EXECUTION_DIR": execution, "STEP_OUTPUT_DIR": own}
        if input is not _UNSET:
            variables["VAR_INPUT"] = _encode(input, None).decode()
            variables["WORKFLOW_TRIGGER_INPUT_FILE"] = run / "input.json"
            if len(os.fsencode(variables["VAR_INPUT"])) >= (128 << 10) - len("VAR_INPUT="):
                del variables["VAR_INPUT"]  # As the runner does: no program could be started with it.
        with _as_step(main, run, {**variables, **(env or {})}, args):
            try:
                runpy.run_path(str(main), run_name="__main__")
            except SystemExit as ending:
                if ending.code not in (0, None):
                    raise
        return Step({path.relative_to(own).as_posix(): path.read_bytes() for path in own.rglob("*") if path.is_file()})


def _write(folder: Path, files: _Files) -> None:
    for name, content in files.items():
        path = folder / name
        if folder not in path.resolve().parents:
            raise ValueError(f"{name!r} leaves its folder; use plain names joined by /")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def _load(source: _Path | _Files, folder: Path) -> str:
    """A copy, so that a step cannot change the test's own files."""
    folder.mkdir(parents=True)
    if isinstance(source, Mapping):
        _write(folder, source)
    elif Path(source).is_dir():
        shutil.copytree(source, folder, dirs_exist_ok=True)
    else:
        shutil.copy(source, folder)
    return str(folder)


@contextmanager
def _as_step(main: Path, staged: Path, variables: Mapping[str, _Path], args: Sequence[str]) -> Iterator[None]:
    roots = [main.parent]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_OF_RUNNER)}
    if main.parent.parent.name == "code":
        roots.append(main.parent.parent)
        environment["WORKFLOW_CODE_ROOT"] = str(roots[-1])
    environment.update((name, os.fspath(value)) for name, value in variables.items())
    with ExitStack() as undo:
        undo.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        undo.enter_context(mock.patch("agentworks_output._staged", str(staged)))
        path = [*map(str, roots), *sys.path]
        undo.enter_context(mock.patch.multiple(sys, argv=[str(main), *args], path=path, dont_write_bytecode=True))
        undo.callback(os.chdir, os.getcwd())
        undo.callback(_forget_modules, set(sys.modules), roots)
        os.chdir(main.parent)
        yield


def _forget_modules(known: set[str], roots: list[Path]) -> None:
    """The step's own modules start afresh each time, and another step may have its own of the same name."""
    own = set()
    for name in sys.modules.keys() - known:
        spec = getattr(sys.modules[name], "__spec__", None)
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec and "." not in name else []
        if any(Path(place).parent in roots for place in places):
            own.add(name)
    for name in sys.modules.keys() - known:
        if name.partition(".")[0] in own:
            del sys.modules[name]
