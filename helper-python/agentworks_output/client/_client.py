"""What a program asks of a service."""

from __future__ import annotations

import base64
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from . import _archives
from ._replies import Artifact, ArtifactRef, ScriptResult
from ._run import Run, Status, pages
from ._service import Refused, Service, path_of, without_none

# The service reads all of an artifact once more before it answers.
_ARTIFACT_SECONDS = 600


class Client:
    """One user of one service. Threads can share it.

    `token` is a user's key, or the service's own token with a `user`; the default is WORKSPACE_API_TOKEN. `timeout` is
    how many seconds the service may be silent when it has no reason to.
    """

    def __init__(self, url: str, token: str | None = None, *, user: str | None = None, timeout: float = 60) -> None:
        given = os.environ.get("WORKSPACE_API_TOKEN", "") if token is None else token
        self._service = Service(url, given.lstrip("\ufeff").strip(), user, timeout)

    def run_script(
        self,
        source: str,
        input: Any = None,
        *,
        files: Mapping[str, bytes | str] | None = None,
        packages: Iterable[str] = (),
        artifacts: Iterable[ArtifactRef | str] = (),
        collect_artifact: tuple[str, str] | None = None,
        allow_hosts: Iterable[str] = (),
        timeout: int | None = None,
        limits: Mapping[str, float] | None = None,
        on_output: Callable[[str, str], object] | None = None,
    ) -> ScriptResult:
        """Runs Python text to its end, however that is. `collect_artifact` is an id and a folder.

        `on_output` gets `"stdout"` or `"stderr"` and the text, as it is written. If it raises, the script is stopped.
        """
        encoded = {
            path: base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
            for path, content in (files or {}).items()
        }
        body = without_none(
            source=source,
            input=input,
            files=encoded or None,
            packages=_listed("packages", packages),
            artifacts=_refs(artifacts),
            collect_artifact=collect_artifact and {"id": collect_artifact[0], "path": collect_artifact[1]},
            allow_hosts=_listed("allow_hosts", allow_hosts),
            timeout=timeout,
            limits=limits and dict(limits),
        )
        # No limit on silence: the script may wait for its turn, and the service holds it to its timeout.
        with closing(self._service.events("POST", path_of("run"), body, None)) as events:
            for kind, data in events:
                if kind == "output" and on_output:
                    on_output(data["stream"], data["text"])
                elif kind == "reply":
                    if data["status"] != 200:
                        raise Refused(data["status"], data["error"])
                    return ScriptResult.of(data)
        raise self._service.cut_off()

    def start(
        self,
        relay: str,
        function: str,
        input: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        version: str | None = None,
        artifacts: Iterable[ArtifactRef | str] = (),
        callback_url: str | None = None,
    ) -> Run:
        """Starts a run of a published Relay. With a key of the caller's, a repeated call gives the same run."""
        body = without_none(
            function=function,
            input=dict(input or {}),
            idempotency_key=uuid.uuid4().hex if idempotency_key is None else idempotency_key,
            version=version,
            artifacts=_refs(artifacts),
            callback_url=callback_url,
        )
        return Run(self._service, relay, self._service.call("POST", path_of("relays", relay, "runs"), body))

    def get_run(self, relay: str, run_id: str) -> Run:
        return Run(self._service, relay, self._service.call("GET", path_of("relays", relay, "runs", run_id)))

    def runs(self, relay: str, *, status: Status | None = None) -> Iterator[Run]:
        """The user's runs, newest first."""
        for fields in pages(self._service, path_of("relays", relay, "runs"), "runs", status=status):
            yield Run(self._service, relay, fields)

    def put_artifact(self, id: str, path: str | os.PathLike[str], *, unpack: bool = False) -> ArtifactRef:
        """Stores a folder or one file. With `unpack`, a zip or a tar is stored as the folder that it holds."""
        source = Path(path)
        is_folder = source.is_dir()
        with tempfile.TemporaryFile() if is_folder else source.open("rb") as file:
            if is_folder:
                _archives.pack(source, file)
            name = None if is_folder or unpack else source.name
            put = self._service.call("PUT", path_of("artifacts", id), file, patience=_ARTIFACT_SECONDS, filename=name)
        return ArtifactRef(put["id"], put["version"])

    def get_artifact(self, ref: ArtifactRef | str, folder: str | os.PathLike[str]) -> Path:
        """Writes its files, as a step sees them, into a new or empty folder."""
        ref, target = ArtifactRef.of(ref), Path(folder)
        if target.exists() and any(target.iterdir()):
            raise FileExistsError(f"{target} is not empty; name a new folder")
        with tempfile.TemporaryFile() as file:
            path = path_of("artifacts", ref.id, "archive")
            self._service.download(path, file, patience=_ARTIFACT_SECONDS, version=ref.version, files_only="true")
            _archives.unpack(file, target)
        return target

    def artifacts(self) -> list[Artifact]:
        listed = self._service.call("GET", path_of("artifacts"))["artifacts"]
        return [Artifact(ArtifactRef(a["id"], a["version"]), a["type"], a["files"], a["size"]) for a in listed]

    def delete_artifact(self, ref: ArtifactRef | str) -> None:
        """Deletes one version; without a number, the newest."""
        ref = ArtifactRef.of(ref)
        self._service.call("DELETE", path_of("artifacts", ref.id), version=ref.version)


def _listed(name: str, items: Iterable[Any]) -> list[Any] | None:
    if isinstance(items, (str, ArtifactRef)):
        raise TypeError(f"{name} takes a list; write [{items!r}]")
    return list(items) or None


def _refs(artifacts: Iterable[ArtifactRef | str]) -> list[dict[str, Any]] | None:
    return [ArtifactRef.of(ref).to_json() for ref in _listed("artifacts", artifacts) or ()] or None
