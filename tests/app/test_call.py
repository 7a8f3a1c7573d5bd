"""POST /api/run, and output as a stream."""

import base64
import io
import json
import socket
from pathlib import Path

import pytest
import requests

from support import HELPER_IMPORT, require_root, wait_until
from support.hosts import deployed

OWNS_ITS_FILES = """
import os, shutil, subprocess, helper
open("new", "w").write(helper.WORD)
shutil.copy("new", "data/old")
os.chmod("go", 0o755)
shutil.copytree("data", "copy")
os.mkdir("shut"); open("shut/in", "w"); os.chmod("shut", 0)
os.close(os.open("private", os.O_CREAT, 0o600))
set_output([os.getcwd(), subprocess.check_output("./go", text=True)])
"""


def encoded(files):
    return {path: base64.b64encode(text.encode()).decode() for path, text in files.items()}


def run(service, source, files=None, user="user-a", **fields):
    body = {"source": HELPER_IMPORT + source, "files": encoded(files or {}), **fields}
    reply = service.call("POST", "/api/run", body, user=user)
    assert reply.status == 200, reply.raw
    return reply.json | {"files": {path: base64.b64decode(text) for path, text in reply.json["files"].items()}}


def post(service, path, **options):
    with requests.Session() as session:
        session.trust_env = False
        headers = {"X-Workspace-Token": service.token, **options.pop("headers", {})}
        return session.post(f"http://127.0.0.1:{service.port}{path}", headers=headers, timeout=120, **options)


def events(reply):
    assert reply.headers["Content-Type"] == "text/event-stream"
    lines = (line for line in reply.iter_lines() if line[:1] not in b":")
    for name in lines:
        yield name.removeprefix(b"event: ").decode(), json.loads(next(lines).removeprefix(b"data: "))


def test_values_keep_every_digit_both_ways(service):
    exact = b'{"n":12345678901234567890123,"none":null,"t":"\\u00e9"}'
    copies = """import agentworks_output as helper, os, shutil
shutil.copy(helper._staged + "/input.json", os.environ["STEP_OUTPUT_DIR"] + "/result.json")"""
    for value in (exact, b"1.10", b"null", b'"a\\"b"', b"[]"):
        body = b'\xef\xbb\xbf{"input": %s, "source": %s}' % (value, json.dumps(copies).encode())
        assert b'"output":%s,' % value in service.call("POST", "/api/run", body).raw
    assert "output" not in run(service, "pass")


def test_only_what_it_made_or_changed_comes_back(service):
    source = """import os
open("same", "w").write("kept"); open("é/edited", "r+").write("X"); os.rename("moved", "there"); os.remove("gone")
open("result.json", "w").write("a file"); open(os.environ["STEP_OUTPUT_DIR"] + "/beside", "w").write("too")
os.symlink("/etc/passwd", "link"); os.symlink("/etc", "folder"); os.mkfifo("pipe"); open("a\\\\b", "w")
open("huge", "w").truncate(1 << 40); open("small", "w").write("fits")
set_output(1)"""
    reply = run(service, source, {"same": "kept", "é/edited": "abc", "moved": "m", "gone": "", "unread": "u"})
    made = {"é/edited": b"Xbc", "there": b"m", "result.json": b"a file", "beside": b"too", "small": b"fits"}
    assert (reply["files"], reply["output"]) == (made, 1)
    assert set(reply["files_left_out"]) == {"link", "folder", "pipe", "a\\b", "huge"}
    assert "collect_artifact" in reply["files_left_out"]["huge"]


@pytest.mark.parametrize("kind", ["root", "pair", "container", "user"])
def test_the_folder_is_the_scripts_own_and_goes_with_it(service, kind):
    files = {"helper.py": "WORD = 'hi'", "data/old": "was", "go": "#!/bin/sh\necho went"}
    if kind == "root":
        reply = run(service, OWNS_ITS_FILES, files)
    else:
        require_root()
        with deployed(kind) as other:
            reply = run(other, OWNS_ITS_FILES, files)
            assert not Path(reply["output"][0]).exists()
    assert reply["output"][1] == "went\n" and not Path(reply["output"][0]).exists()
    assert reply["files"].items() >= {"new": b"hi", "data/old": b"hi", "copy/old": b"hi", "private": b""}.items()
    assert set(reply["files"]) <= {"new", "data/old", "copy/old", "private", "shut/in"}


def test_it_reaches_no_docs_folder_and_no_network_but_its_list(service):
    folder = service.workspace({"secret": "x"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        probe = f"""import os, socket
set_output([os.path.exists("{folder}/secret"), socket.socket().connect_ex(("127.0.0.1", {port})) == 0, os.listdir()])"""
        assert run(service, probe)["output"] == [False, False, []]
        assert run(service, probe, allow_hosts=[f"127.0.0.1:{port}"])["output"] == [False, True, []]


@pytest.mark.parametrize(
    ("source", "fields", "code", "kind", "message"),
    [
        ("raise KeyError('price')", {}, 1, "KeyError", "'price'"),
        ("raise SystemExit('no rows')", {}, 1, "SystemExit", "no rows"),
        ("import os; os.abort()", {}, 134, "Signal", "SIGABRT"),
        ("import time; time.sleep(60)", {"timeout": 1.5}, -1, "Timeout", "after 1.5 s"),
        ("b'x' * (200 << 20)", {"limits": {"memory_mb": 64}}, 137, "LimitExceeded", "memory"),
        ("pass", {"collect_artifact": {"id": "none", "path": "absent"}}, 0, "OutputRefused", "did not make it"),
    ],
)
def test_a_failure_has_its_error_and_its_files(service, source, fields, code, kind, message):
    reply = run(service, "print('so far', file=open('part', 'w'))\n" + source, **fields)
    assert (reply["exit_code"], reply["error"]["type"], reply["files"]) == (code, kind, {"part": b"so far\n"})
    assert message in reply["error"]["message"]
    assert ('main.py", line 3' in reply["error"]["traceback"]) == (kind == "KeyError")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"source": None}, "source is missing"),
        ({"source": "\ud800"}, "surrogate"),
        ({"files": {"../x": ""}}, "'..'"),
        ({"files": {"/x": ""}}, "plain names"),
        ({"files": {"a": "", "a/b": ""}}, "needs a folder"),
        ({"files": {"a": "not Base64!"}}, "not Base64"),
        ({"packages": "pandas"}, "array of strings"),
        ({"packages": ["/etc/x.whl"]}, "packages"),
        ({"packages": ["--index-url http://127.0.0.1:1"]}, "packages"),
        ({"deny_network": True}, "no field 'deny_network'"),
        ({"limits": {"memory": 1}}, "limits.memory"),
        ({"timeout": 0}, "above 0"),
        ({"collect_artifact": {"id": "x", "path": "/etc"}}, "no write path"),
    ],
)
def test_a_bad_request_names_its_cause_and_leaves_nothing(service, fields, cause):
    own = Path(run(service, "import os; set_output(os.getcwd())", user="slips")["output"]).parent
    reply = service.call("POST", "/api/run", {"source": "pass", **fields}, user="slips")
    assert reply.status == 400 and cause in reply.json["error"]
    assert not list(own.iterdir())


def test_a_form_takes_large_files_and_an_artifact_takes_them_on(service):
    source = (
        HELPER_IMPORT + "import os; os.rename('in', 'out'); set_output([get_input(), os.path.getsize('out/é \"x\"')])"
    )
    parts = [
        ("source", ("a.py", source.replace("\n", "\r\n").encode("utf-8-sig"))),
        ("input", (None, "[1]")),
        ("files", ('in/é "x"', io.BytesIO(bytes(40 << 20)))),
        ("collect_artifact", (None, '{"id": "moved", "path": "out"}')),
    ]
    reply = post(service, "/api/run", files=parts).json()
    assert (reply["output"], reply["files"], list(reply["files_left_out"])) == ([[1], 40 << 20], {}, ['out/é "x"'])
    lists = "import os; set_output(os.listdir(artifact_path('moved')))"
    assert run(service, lists, artifacts=[reply["collected_artifact"]], user="default")["output"] == ['é "x"']
    wrong = post(service, "/api/run", files=[parts[0], ("packages", (None, "pandas"))])
    assert wrong.status_code == 400 and "must be JSON" in wrong.json()["error"]


def test_a_new_script_starts_from_the_base_that_holds_its_imports(service):
    numbers = iter(range(10_000))

    def new(imports, user="writer", files=None):
        return run(service, f"{imports}\nset_output(id(decimal)) # {next(numbers)}", files, user)

    usual = "import decimal, csv as c\nfrom fractions import Fraction"
    wait_until(lambda: new(usual)["base"]["used"], "a base to be made", pause=0.1)
    served = new(usual)
    alike = [
        usual,
        "import decimal, os",
        "# dispatch, patches, environment\n" + usual,
        usual + "\nc.marked = True\nimport json",
        "def f(): pass\n" + usual + "\nc.marked = True",
    ]
    for reply in map(new, alike):
        assert (reply["base"], reply["output"]) == ({"used": True}, served["output"])
    others = [
        new(usual, user="stranger"),
        new("import sys; sys.marked = True\n" + usual),
        new("import os; os.environ.update(A='1')\n" + usual),
        new(usual, files={"patches.py": ""}),
        new("def f():\n    import decimal\n    return decimal\nf.marked = True\ndecimal = f()"),
        new("import csv\ncsv.marked = True\ndecimal = __import__('decimal')"),
    ]
    assert served["output"] not in [reply["output"] for reply in others]


# A character comes in two writes, and the script goes on only once its first words have been seen.
TALKS = """import os, time
os.write(1, b"caf\\xc3"); time.sleep(0.1); os.write(1, b"\\xa9")
while not os.path.exists("go"): time.sleep(0.01)
os.write(2, b"late"); set_output(1)"""


def test_requests_gets_each_piece_of_output_when_it_is_written(service):
    folder = service.workspace({"main.py": HELPER_IMPORT + TALKS})
    streamed = {"headers": {"Accept": "text/event-stream"}, "stream": True}
    seen, said = events(post(service, "/api/execute", json=service.request(folder), **streamed)), ""
    while said != "café":
        name, data = next(seen)
        assert (name, data["stream"]) == ("output", "stdout")
        said += data["text"]
    (folder / "go").touch()
    late, (name, reply) = seen
    assert late == ("output", {"stream": "stderr", "text": "late"})
    assert (name, reply["status"], reply["data"]["stdout"], reply["data"]["output"]) == ("reply", 200, "café", 1)

    *pieces, (_, reply) = events(post(service, "/api/run", json={"source": "print('x' * 300_000); 1 / 0"}, **streamed))
    assert "".join(data["text"] for _, data in pieces if data["stream"] == "stdout") == "x" * 300_000 + "\n"
    assert reply["error"]["type"] == "ZeroDivisionError"
    assert (
        post(service, "/api/execute", json=service.request(folder, working_directory="/"), **streamed).status_code
        == 400
    )


def test_a_client_that_leaves_its_stream_stops_the_script(service):
    body = {"source": "import os, time; print(os.getcwd()); time.sleep(600)"}
    with post(service, "/api/run", json=body, headers={"Accept": "text/event-stream"}, stream=True) as reply:
        folder = Path(next(events(reply))[1]["text"].strip())
        assert folder.exists()
    wait_until(lambda: not folder.exists(), "the script to be stopped")
