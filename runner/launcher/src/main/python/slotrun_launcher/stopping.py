"""What comes before a command is killed: its Python shows where it stands, and every process gets SIGTERM."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import islice

from . import kernel, processes

_SIGURG, _ASKED_TO_END = 23, 40
_MOST_LOOKED_AT = 64
_CAUGHT = re.compile(rb"\nSigCgt:\s+(\w+)")


def ask_for_stack(keeper: int, proc: int) -> None:
    """Of one process, or their lines would mingle. `endings.py` answers, and any other ignores the signal."""
    for pid in islice(processes.tree_of(keeper, proc), _MOST_LOOKED_AT):
        with suppress(OSError):
            caught = _CAUGHT.search(kernel.read_file(f"{pid}/status", proc))
            if caught and int(caught[1], 16) >> (_SIGURG - 1) & 1:
                os.kill(pid, _SIGURG)
                return


def ask_to_end(keeper: int) -> None:
    """The keeper passes it on: only it knows that a pid is still the command's."""
    with suppress(ProcessLookupError):
        os.kill(keeper, _ASKED_TO_END)
