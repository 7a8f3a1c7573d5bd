"""Calls a Slotrun service: runs scripts and Relays, and moves artifacts. It needs only the standard library."""

from ._client import Client
from ._replies import Artifact, ArtifactRef, Event, Question, ScriptError, ScriptResult
from ._run import Run
from ._service import Failed, Refused, SlotrunError, Unreachable

__all__ = [
    "Artifact",
    "ArtifactRef",
    "Client",
    "Event",
    "Failed",
    "Question",
    "Refused",
    "Run",
    "ScriptError",
    "ScriptResult",
    "SlotrunError",
    "Unreachable",
]
