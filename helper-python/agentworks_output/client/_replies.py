"""What the service answers with."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._service import Failed, without_none


@dataclass(frozen=True)
class ArtifactRef:
    """Without a version, the newest."""

    id: str
    version: int | None = None

    @staticmethod
    def of(ref: ArtifactRef | str) -> ArtifactRef:
        """Reads `id` or `id:version`."""
        if isinstance(ref, ArtifactRef):
            return ref
        name, _, version = ref.rpartition(":")
        return ArtifactRef(name, int(version)) if name and version.isdecimal() else ArtifactRef(ref)

    def to_json(self) -> dict[str, Any]:
        return without_none(id=self.id, version=self.version)


@dataclass(frozen=True)
class Artifact:
    """The newest version of an id, with how many files and bytes it has."""

    ref: ArtifactRef
    type: str
    files: int
    size: int


@dataclass(frozen=True)
class Question:
    """What a run waits for."""

    step_id: str
    prompt: str
    output_schema: Any
    expires_at: str | None


@dataclass(frozen=True)
class Event:
    """`kind` is `run`, `step`, `log` or `progress`."""

    kind: str
    data: Mapping[str, Any]


@dataclass(frozen=True)
class ScriptError:
    type: str
    message: str
    traceback: str


@dataclass(frozen=True)
class ScriptResult:
    """How a script ended. `fields` is the whole reply."""

    exit_code: int
    stdout: str
    stderr: str
    error: ScriptError | None
    files: Mapping[str, bytes] = field(repr=False)
    collected_artifact: ArtifactRef | None
    fields: Mapping[str, Any] = field(repr=False)

    @staticmethod
    def of(reply: Mapping[str, Any]) -> ScriptResult:
        error, stored = reply.get("error"), reply.get("collected_artifact")
        return ScriptResult(
            reply["exit_code"],
            reply["stdout"],
            reply["stderr"],
            ScriptError(error["type"], error["message"], error.get("traceback", "")) if error else None,
            {path: base64.b64decode(content) for path, content in reply.get("files", {}).items()},
            ArtifactRef(stored["id"], stored["version"]) if stored else None,
            reply,
        )

    @property
    def value(self) -> Any:
        """What it gave `set_output`. Raises Failed if it failed, or gave nothing."""
        if self.error:
            raise Failed(f"the script failed with {self.error.type}: {self.error.message}\n{self.error.traceback}")
        if "output" not in self.fields:
            raise Failed("the script set no value; call set_output in it")
        return self.fields["output"]
