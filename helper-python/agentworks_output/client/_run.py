"""One run of a Relay."""

from __future__ import annotations

import math
import os
import tempfile
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from ._replies import Event, Question
from ._service import Failed, Refused, Service, Unreachable, path_of

Status = Literal[
    "starting", "waiting_for_capacity", "workflow_running", "waiting_for_input", "completed", "failed", "stopped"
]

_POLL_SECONDS = 30
_OUTAGE_SECONDS = 60
_PAUSE_SECONDS = 0.25


def pages(service: Service, path: str, name: str, **query: Any) -> Iterator[Any]:
    cursor = None
    while True:
        page = service.call("GET", path, cursor=cursor, **query)
        yield from page[name]
        cursor = page.get("next_cursor")
        if cursor is None:
            return


class Run:
    """A run as it was last read. Each method that returns it has read it again. `fields` is the whole reply."""

    def __init__(self, service: Service, relay: str, fields: Mapping[str, Any]) -> None:
        self._service, self.relay, self.fields = service, relay, fields
        self.id: str = fields["run_id"]

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.relay}: {self.status}>"

    @property
    def status(self) -> Status:
        status: Status = self.fields["status"]
        return status

    @property
    def error(self) -> str | None:
        return self.fields.get("error")

    @property
    def question(self) -> Question | None:
        """Set while the run waits for an answer."""
        asked = self._whole().get("waiting")
        if asked is None:
            return None
        return Question(asked["step_id"], asked["prompt"], asked.get("output_schema"), asked.get("expires_at"))

    @property
    def outputs(self) -> dict[str, Any]:
        """The value of each finished node that has one."""
        steps = self._whole()["steps"]
        return {step["step_id"]: step["outputs"]["result.json"] for step in steps if "result.json" in step["outputs"]}

    @property
    def result(self) -> Any:
        """Raises Failed unless the run has completed."""
        if self.status != "completed":
            remedies = {"stopped": "call resume()", "waiting_for_input": "call answer()"}
            why = self.error or remedies.get(self.status, "call wait()")
            raise Failed(f"run {self.id} has no result, since its status is {self.status}: {why}")
        return self._whole()["result"]

    def refresh(self) -> Run:
        return self._call("GET")

    def wait(self, timeout: float | None = None) -> Run:
        """Until the run ends or waits for an answer, also through a restart of the service of up to a minute.

        Raises TimeoutError after `timeout` seconds, and the run goes on.
        """
        reached = time.monotonic()
        deadline = reached + (math.inf if timeout is None else timeout)
        away = False
        while True:
            seconds = int(max(0, min(_POLL_SECONDS, deadline - time.monotonic())))
            try:
                self._call("GET", patience=seconds, wait=seconds)
                away = False
                if self.fields["terminal"] or self.status == "waiting_for_input":
                    return self
            except (Unreachable, Refused) as error:
                if not away:
                    away, reached = True, time.monotonic()
                passes = not isinstance(error, Refused) or error.status in (429, 502, 503, 504)
                if not passes or time.monotonic() > min(deadline, reached + _OUTAGE_SECONDS):
                    raise
            if time.monotonic() >= deadline:
                raise TimeoutError(f"run {self.id} is still {self.status} after {timeout} s; wait again, or stop it")
            time.sleep(_PAUSE_SECONDS)

    def answer(self, value: Any, step_id: str | None = None) -> Run:
        """Answers the question that was last read, and never a later one that the caller has not seen."""
        if step_id is None:
            question = self.question
            if question is None:
                raise Failed(f"run {self.id} had no question when it was last read; call wait() first")
            step_id = question.step_id
        return self._call("POST", "steps", step_id, "answer", body={"value": value})

    def stop(self) -> Run:
        return self._call("POST", "stop")

    def resume(self) -> Run:
        return self._call("POST", "resume")

    def events(self) -> Generator[Event]:
        """From the run's beginning to its end. It stays open while the run waits for an answer."""
        for kind, data in self._service.events("GET", self._path("events"), None, self._service.timeout):
            if kind == "run":
                self.fields = data
            yield Event(kind, data)
            if kind == "run" and data["terminal"]:
                return
        raise self._service.cut_off()

    def files(self, step_id: str) -> dict[str, int]:
        """The size of each file that a finished step left, by its path."""
        listed = pages(self._service, self._path("steps", step_id, "files"), "files")
        return {file["path"]: file["size"] for file in listed}

    def download(self, step_id: str, path: str, to: str | os.PathLike[str]) -> None:
        """Saves one of those. The file `to` is replaced only by a whole one."""
        with tempfile.TemporaryDirectory(dir=Path(to).parent, prefix=".download-") as folder:
            with open(Path(folder, "file"), "wb") as file:
                self._service.download(self._path("steps", step_id, "files", *path.split("/")), file)
            os.replace(file.name, to)

    def _whole(self) -> Mapping[str, Any]:
        """A start, a list and an event give a run without its values."""
        return self.fields if "steps" in self.fields else self.refresh().fields

    def _path(self, *rest: str) -> str:
        return path_of("relays", self.relay, "runs", self.id, *rest)

    def _call(self, method: str, *rest: str, **options: Any) -> Run:
        self.fields = self._service.call(method, self._path(*rest), **options)
        return self
