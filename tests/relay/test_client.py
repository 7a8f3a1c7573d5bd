"""The Python client, against a real service."""

import http.server
import io
import os
import secrets
import socket
import subprocess
import tarfile
import threading
from contextlib import contextmanager

import pytest
from agentworks_output.client import ArtifactRef, Client, Failed, Refused, SlotrunError, Unreachable

from promises.shown import adapted
from support import HELPER_IMPORT, PYTHON, ROOT, write_files
from support.relay_api import HOLD, RelayApi, new_relay
from support.relays import script, wait

RUN = b'{"run_id": "r", "status": "%s", "terminal": %s, "steps": [], "result": 1}'


@pytest.fixture
def server(embedded_relay_server):
    return embedded_relay_server


@pytest.fixture
def client(server):
    return Client(f"http://127.0.0.1:{server.port}/", server.token + "\r\n", user="user-a")


@contextmanager
def answering(*replies):
    """A client of a server that sends these bytes, one reply for each request, for what no sound service does."""
    left = list(replies)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(left.pop(0))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.01,)).start()
        try:
            yield Client(f"http://127.0.0.1:{stand_in.server_port}", "token")
        finally:
            stand_in.shutdown()
    assert not left


def reply(body, status=200, missing=0):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body) + missing, body)


def test_the_example_runs_on_the_standard_library_alone(server):
    relay = RelayApi(server, "r-" + secrets.token_hex(4))
    relay.write(script("sum", "set_output({'due': sum(get_input()['prices'])})")).publish()
    example = adapted("client: a script and a run, unreleased", {"8080": server.port, "orders": relay.id})
    env = {"PYTHONPATH": str(ROOT / "helper-python"), "WORKSPACE_API_TOKEN": server.token}
    assert subprocess.check_output([PYTHON, "-SBc", example], env=env) == b"42\n42\n"


def test_a_script_gives_its_value_files_and_output_or_its_error(client):
    heard = []
    source = "print(text := open('in/a.txt').read())\nopen('b.bin', 'wb').write(b'\\xff')\nset_output(get_input() + 1)"
    done = client.run_script(
        HELPER_IMPORT + source, 10**30, files={"in/a.txt": "Zoë"}, on_output=lambda *piece: heard.append(piece)
    )
    assert (done.value, done.files, done.stdout) == (10**30 + 1, {"b.bin": b"\xff"}, "Zoë\n")
    assert "".join(text for stream, text in heard if stream == "stdout") == "Zoë\n"
    failed = client.run_script(HELPER_IMPORT + "set_output(1)\n{}['key']")
    assert (failed.exit_code, failed.error.type) == (1, "KeyError")
    with pytest.raises(Failed, match="KeyError"):
        _ = failed.value
    with pytest.raises(Refused, match="absent") as refusal:
        client.run_script("pass", artifacts=["absent"])
    assert refusal.value.status == 404
    with pytest.raises(TypeError, match="takes a list"):
        client.run_script("pass", packages="pandas")


def test_a_run_is_started_stopped_resumed_answered_and_streamed(client, server, tmp_path):
    writes = "open(os.environ['STEP_OUTPUT_DIR'] + '/é #1.txt', 'w').write('x')\nset_output(get_output('ask'))"
    relay = new_relay(
        server,
        script("hold", HOLD + "set_output(None)"),
        wait("ask", "Pay {{input.sum}}?", output_schema={"type": "boolean"}),
        script("last", writes),
    )
    run = client.start(relay.id, "run", {"sum": 5}, idempotency_key="once")
    assert client.start(relay.id, "run", {"sum": 5}, idempotency_key="once").id == run.id
    relay.await_hold(run.id, "hold")
    with pytest.raises(TimeoutError):
        run.wait(0.1)
    with pytest.raises(Failed, match="call resume"):
        _ = run.stop().result
    run.resume()
    relay.let_go(run.id, "hold", 2)
    assert run.wait().question.prompt == "Pay 5?"
    with pytest.raises(Refused, match="output_schema"):
        run.answer("yes")
    lines = []
    for event in run.events():
        lines.append(event.data.get("line"))
        if event.kind == "run" and run.question:
            run.answer(False)
    assert "holding" in lines and run.result is False
    assert client.get_run(relay.id, run.id).outputs == {"hold": None, "ask": False, "last": False}
    assert [found.result for found in client.runs(relay.id, status="completed")] == [False]
    assert run.files("last") == {"result.json": 5, "é #1.txt": 1}
    run.download("last", "é #1.txt", tmp_path / "got")
    with pytest.raises(Refused):
        run.download("last", "absent", tmp_path / "got")
    assert os.listdir(tmp_path) == ["got"] and (tmp_path / "got").read_text() == "x"


@pytest.mark.parametrize("name", ["client-mail", "@local/client/mail"])
def test_artifacts_go_there_and_back(client, tmp_path, name):
    write_files(tmp_path / "mail", {"inbox/é.txt": "Zoë", "run.sh": "#!/bin/sh"})
    (tmp_path / "mail/run.sh").chmod(0o755)
    first = client.put_artifact(name, tmp_path / "mail")
    assert client.put_artifact(name, tmp_path / "mail/run.sh") == ArtifactRef(name, 2)
    copies = f"import shutil; shutil.copytree(artifact_path({name!r}), 'out')"
    done = client.run_script(HELPER_IMPORT + copies, artifacts=[first], collect_artifact=(name, "out"))
    back = client.get_artifact(done.collected_artifact, tmp_path / "back")
    assert subprocess.run(["diff", "-r", tmp_path / "mail", back]).returncode == 0
    assert os.access(back / "run.sh", os.X_OK) and not os.access(back / "inbox/é.txt", os.X_OK)
    assert os.listdir(client.get_artifact(f"{name}:2", tmp_path / "lone")) == ["run.sh"]
    with pytest.raises(FileExistsError):
        client.get_artifact(name, back)
    client.delete_artifact(name)
    assert [(a.ref.version, a.files) for a in client.artifacts() if a.ref.id == name] == [(2, 1)]


def test_a_wrong_token_or_address_says_so(server, tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(64 << 20)
    with pytest.raises(Refused) as refusal:
        Client(f"http://127.0.0.1:{server.port}", "wrong").put_artifact("large", tmp_path / "large")
    assert refusal.value.status == 401
    with pytest.raises(ValueError, match="like http://"):
        Client("localhost:8080")
    with socket.socket() as unheard, pytest.raises(Unreachable, match="check the address"):
        unheard.bind(("127.0.0.1", 0))
        Client(f"http://127.0.0.1:{unheard.getsockname()[1]}").artifacts()


def test_a_wait_outlasts_an_outage_and_nothing_that_is_cut_off_passes_for_whole(tmp_path):
    going, ended = reply(RUN % (b"starting", b"false")), reply(RUN % (b"completed", b"true"))
    with answering(going, b"", reply(b"stopping", 503), ended, reply(b"half", missing=4), reply(b":\n\n")) as client:
        run = client.get_run("relay", "r")
        assert run.wait().result == 1
        with pytest.raises(Unreachable, match="cut off"):
            run.download("step", "file", tmp_path / "file")
        with pytest.raises(Unreachable, match="cut off"):
            list(run.events())
    assert not os.listdir(tmp_path)


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("../../outside"))
    with answering(reply(content.getvalue())) as client, pytest.raises(SlotrunError, match="outside"):
        client.get_artifact("a", tmp_path / "a")
    assert list(tmp_path.rglob("*")) == [tmp_path / "a"]
