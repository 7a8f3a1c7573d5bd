"""A first step on aarch64, and each filter that has call numbers of its own there."""

import errno
import socket

import pytest

from support import ROOT, slotrun
from support.hosts import deployed

FILES = """
import os
def error(action, *arguments):
    try: action(*arguments)
    except OSError as failed: return failed.errno
os.mkdir("a"); open("f", "w").write("text")
set_output([error(os.rename, "f", "a/f"), error(os.link, "a/f", "g"), error(os.truncate, "g", 1), open("a/f").read(),
            error(os.truncate, "../other", 0), error(os.open, "../other", os.O_TRUNC)])
"""


def test_a_first_step_runs_cold_and_doctor_says_why(folder):
    done = slotrun("run", ROOT / "examples/hello/main.py", state=folder, timeout=900)
    assert done.stdout == '{"greeting":"Hello, stranger!"}\n', done.stderr
    doctor = slotrun("doctor", state=folder, timeout=900)
    assert doctor.returncode == 0 and "MISSING" not in doctor.stdout and "on this processor" in doctor.stdout


@pytest.mark.parametrize("kind", ["root", "container, Landlock 1"])
def test_the_gate_and_the_guard_hold(kind):
    with deployed(kind) as service, socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        connect = f"import socket; set_output(socket.socket().connect_ex({address}))"
        assert service.step(connect).output != 0
        assert service.step(connect, guard={"allow_hosts": ["{}:{}".format(*address)]}).output == 0

        folder = service.workspace({"main.py": "from agentworks_output import *" + FILES, "../other": "kept"})
        (other := folder.parent / "other").chmod(0o666)
        refused = errno.EROFS if kind == "root" else errno.EACCES
        assert service.execute(folder, guard={"read_paths": [str(other)]}).output == [
            *[None] * 3,
            "t",
            refused,
            refused,
        ]
