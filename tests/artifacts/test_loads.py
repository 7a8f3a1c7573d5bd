"""Loads into agentenv's real server, by the command line and the route. LoaderTest has the servers that misbehave."""

import importlib.metadata
import io
import json
import random
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
import zipfile

import pytest
from openapi_core import OpenAPI
from openapi_core.testing import MockRequest, MockResponse

from promises.shown import SHOWN, Shell, adapted
from support import ROOT, SLOTRUN, Service, clean_env, require_root, slotrun, wait_until, write_files
from support.cluster import free_ports, http_status
from support.environments import Environment, digests, put

NAMED_MAIL = {"artifact.toml": 'environment_name = "mail"'}
TREE = {
    "inbox/café menu.json": '{"items":[{"id":1}]}',
    "inbox/50% #1?;+.html": "<script>0123456789</script>",
    "deep/large.txt": "a line\n" * 50_000,
    "empty": "",
    "%2e%2e": "dots",
    "a%2Fb": "no slash",
}
OFFICE = {
    "mail/a.json": '{"items":[{"id":1}]}',
    "mail/in/é b.json": '{"items":[{"id":2}]}',
    "chat/c.json": '{"said":[]}',
}


@pytest.fixture(scope="module")
def servers():
    with Environment("mail") as mail, Environment("chat") as chat:
        yield mail, chat


@pytest.fixture
def mail(servers):
    servers[0].forget()
    return servers[0]


@pytest.fixture
def chat(servers):
    """It is not on the service's list."""
    servers[1].forget()
    return servers[1]


@pytest.fixture(scope="module")
def example():
    """The URL of the docs' server."""
    (port,) = free_ports(1)
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/environment/server.py", str(port)], env=clean_env()
    ) as server:
        try:
            wait_until(lambda: http_status(port, "GET", "/"), "the example", pause=0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def site(servers, example):
    require_root()
    with Service("--load-target", servers[0].address, "--load-target", example.removeprefix("http://")) as started:
        put(started, "tree", TREE | NAMED_MAIL)
        put(started, "office", OFFICE | {"artifact.toml": 'type = "environment_universe"', "metadata/notes/n.md": "hi"})
        yield started


def load(site, name, into, **fields):
    return site.call("POST", f"/api/artifacts/{name}/loads", {"into": into, **fields})


def artifact(site, *words):
    return slotrun("artifact", *words, "--user", "user-a", state=site.state)


def download(site, url, method="GET", **headers):
    path = url.removeprefix(f"http://127.0.0.1:{site.port}")
    return site.call(method, path, user=None, headers={"X-Workspace-Token": None, **headers})


def test_the_docs_example(site, example, folder):
    shell = Shell(folder, SLOTRUN_STATE_DIR=str(site.state), WORKSPACE_API_TOKEN=site.token)
    server = {"http://127.0.0.1:8000": example}
    _, loaded, validated = shell.run(adapted("loads: load and validate, unreleased", server)).splitlines()

    assert loaded == SHOWN["loads: the report, unreleased"].replace("http://127.0.0.1:8000", example).strip()
    verdicts = {"mail": {"compatible": True, "issues": []}}
    assert json.loads(validated) == {
        "compatible": True,
        "services": verdicts,
        "environments": verdicts,
        "agent_judge_skipped": True,
    }
    assert "Lunch at the café?" in (folder / "judge/export_2/mail.json").read_text()
    assert (
        shell.run(adapted("loads: the route, unreleased", {"localhost:8080": f"localhost:{site.port}"} | server))
        == loaded
    )


def test_a_signed_url_gives_its_file_whole_or_in_ranges_and_never_as_a_page(site, mail):
    assert load(site, "tree", mail.url).status == 200
    assert (mail.calls, mail.digests) == (["data/reset", "data/add"], digests(TREE))
    url = mail.uris["inbox/50% #1?;+.html"]

    whole, head = download(site, url), download(site, url, "HEAD")
    assert (
        whole.headers["Content-Type"] == "application/octet-stream"
        and whole.headers["X-Content-Type-Options"] == "nosniff"
    )
    assert whole.headers["Content-Disposition"] == "attachment; filename*=UTF-8''50%25%20%231%3F%3B%2B.html"
    assert (head.status, head.raw, head.headers["Content-Length"]) == (200, b"", "27")
    for asked, expected in {
        "bytes=8-10": (206, "bytes 8-10/27", b"012"),
        "bytes=0-0": (206, "bytes 0-0/27", b"<"),
        "bytes=25-": (206, "bytes 25-26/27", b"t>"),
        "bytes=25-99": (206, "bytes 25-26/27", b"t>"),
        "bytes=-2": (206, "bytes 25-26/27", b"t>"),
        "bytes=0-1,4-5": (200, None, whole.raw),
    }.items():
        reply = download(site, url, Range=asked)
        assert (reply.status, reply.headers["Content-Range"], reply.raw) == expected
    beyond = download(site, url, Range="bytes=27-")
    assert (beyond.status, beyond.headers["Content-Range"]) == (416, "bytes */27")
    assert download(site, url, Range="bytes=8-10", **{"If-Range": '"other"'}).raw == whole.raw


def test_an_altered_or_expired_url_is_refused_and_no_signature_is_logged(site, mail):
    put(site, "brief", {"a.txt": "to be damaged", "b.txt": "x" * 300_000} | NAMED_MAIL)
    load(site, "brief", mail.url)
    url, other = mail.uris["a.txt"], mail.uris["b.txt"]
    path, query = url.split("?")
    later = re.sub(r"expires=(\d+)", lambda found: f"expires={int(found[1]) + 1}", url)
    altered = [path, later, url[:-1], url.replace("a.txt", "b.txt"), f"{other.split('?')[0]}?{query}"]
    assert [download(site, each).status for each in altered] == [403] * len(altered)
    assert abs(int(re.search(r"expires=(\d+)", url)[1]) - time.time() - 2 * 900) < 60

    load(site, "brief", mail.url, timeout=1)
    wait_until(lambda: mail.uris and download(site, mail.uris["a.txt"]).status == 403, "the expiry", pause=0.5)

    for digest in digests({"a": "to be damaged", "b": "x" * 300_000}).values():
        with next(site.state.rglob(digest)).open("r+b") as blob:
            blob.write(b"!")
    assert download(site, url).status == 500
    with pytest.raises(Exception, match="IncompleteRead"):
        download(site, other)
    assert "no longer matches" in site.log.read_text() and "signature" not in site.log.read_text()


def test_the_route_reaches_only_listed_targets_and_answers_as_openapi_says(site, mail, chat):
    api = OpenAPI.from_file_path(str(ROOT / "docs/openapi.yaml"))
    put(site, "broken", {"seed.json": "[1]"} | NAMED_MAIL)
    for name, into, fields, status in [
        ("tree", chat.url, {}, 403),
        ("tree", mail.url.replace("127.0.0.1", "localhost"), {}, 403),
        ("office", {"mail": mail.url, "chat": chat.url}, {}, 403),
        ("office", {"mail": mail.url}, {}, 400),
        ("tree", f"{mail.url}@{chat.address}", {}, 400),
        ("tree", [mail.url], {}, 400),
        ("tree", mail.url, {"timeout": 0}, 400),
        ("tree", mail.url, {"data_dir": "/"}, 400),
        ("tree", mail.url, {"version": 2}, 404),
    ]:
        assert load(site, name, into, **fields).status == status, (into, fields)
    assert site.call("POST", "/api/artifacts/tree/loads", {"into": mail.url}, user="user-b").status == 404
    assert (
        site.call("POST", "/api/artifacts/tree/loads", {"into": mail.url}, headers={"X-Workspace-Token": None}).status
        == 401
    )
    assert mail.requests == chat.requests == []

    for name, status in [("tree", 200), ("broken", 502)]:
        reply = load(site, name, {"mail": mail.url}, version=1)
        request = MockRequest("http://127.0.0.1:8080", "post", f"/api/artifacts/{name}/loads")
        assert reply.status == status
        api.validate_response(request, MockResponse(reply.raw, status))
    assert reply.json["failed"] == [
        {
            "environment_name": "mail",
            "url": mail.url,
            "method": "data/add",
            "code": "add_failed",
            "message": "'list' object has no attribute 'items'",
            "reset": "yes",
        }
    ]


@pytest.mark.parametrize(
    "files", [{"café 1.json": '{"items":[]}'}, {"a.txt": "1", "in/b.json": "{}"}], ids=["one", "several"]
)
def test_our_requests_are_those_of_agentenvs_own_loader(site, mail, folder, files):
    def sent():
        requests, mail.requests = mail.requests, []
        return [
            (
                each["method"],
                each["path"],
                each["headers"].get("content-type"),
                json.loads(re.sub(rb'"uri": ?"[^"]+"', b'"uri":""', each["body"]) or "null"),
            )
            for each in requests
        ]

    write_files(folder / "in", files)
    env = clean_env({"XDG_STATE_HOME": str(folder), "HOME": str(folder), "PYTHONPATH": str(ROOT / "tests")})
    command = [sys.executable, "-m", "support.agentenv_loader", mail.url, folder / "in"]
    subprocess.run(command, input=b"put\nload\n", env=env, cwd=folder, check=True)
    theirs = sent()
    put(site, f"same-{len(files)}", files | NAMED_MAIL)

    assert load(site, f"same-{len(files)}", mail.url).status == 200
    assert sent() == theirs and len(theirs) == 3


def test_a_universe_goes_by_file_urls_and_a_failure_stops_no_other(site, mail, chat, folder):
    chat.on_add = lambda: 1 / 0
    done = artifact(
        site, "load", "office", "--into", f"mail={mail.url}", "--into", f"chat={chat.url}", "--data-dir", folder
    )

    assert done.returncode == 1 and mail.state == {"items": [{"id": 1}, {"id": 2}]}
    assert f"chat at {chat.url}: data/add failed (add_failed): division by zero; it had been reset" in done.stderr
    assert re.fullmatch(rf"file://{folder}/\.agentenv-load-[0-9a-f]{{8}}/in/é b\.json", mail.uris["in/é b.json"])
    assert [file.name for file in folder.iterdir()] == ["c.json"]


def test_the_command_serves_on_the_port_and_under_the_url_that_it_is_given(site, mail):
    (port,) = free_ports(1)
    command = ["load", "tree", "--into", mail.url, "--public-url", f"http://localhost:{port}/"]

    refused = artifact(site, *command)
    assert refused.returncode == 2 and "--listen" in refused.stderr and mail.requests == []
    assert artifact(site, *command, "--listen", f"127.0.0.1:{port}").returncode == 0
    assert mail.digests == digests(TREE) and mail.uris["empty"].startswith(f"http://localhost:{port}/downloads/")


def test_a_large_original_that_is_no_json_object_is_not_read_whole(site, mail, chat):
    lists, lines = "[" + "{}," * 2_000_000 + "{}]", '{"id":1}\n' * 300_000
    put(site, "large", {"artifact.toml": 'type = "environment_universe"', "mail/list": lists, "chat/lines": lines})
    into = ["--into", f"mail={mail.url}", "--into", f"chat={chat.url}"]
    small = {"SLOTRUN_JAVA_OPTS": "-Xms64m -Xmx64m"}

    done = slotrun("artifact", "validate", "large", *into, "--user", "user-a", state=site.state, env=small)

    assert done.returncode == 0 and done.stderr.count("is not one JSON object") == 2, done.stderr


def test_a_load_that_is_stopped_leaves_no_copies(site, mail, folder):
    adding, over = threading.Event(), threading.Event()
    mail.on_add = lambda: (adding.set(), over.wait(60))
    command = [SLOTRUN, "artifact", "load", "tree", "--into", mail.url, "--data-dir", folder, "--user", "user-a"]
    with subprocess.Popen([*command, "--state-dir", site.state], env=clean_env()) as loading:
        try:
            assert adding.wait(60) and any(folder.iterdir())
            loading.send_signal(signal.SIGTERM)
            assert loading.wait(20) != 0 and not any(folder.iterdir())
        finally:
            over.set()


def random_states(seed):
    """Two states of many entities, the second a copy with changes of every kind."""
    rng = random.Random(seed)
    plain = [
        None,
        "",
        "a",
        " a",
        "b",
        True,
        False,
        0,
        1,
        1.0,
        1.00001,
        2.5,
        "2.50",
        "1e0",
        3,
        "2024-03-01",
        "2024-03-02",
    ]
    plain += ["2024-03-01T10:00:00Z", "2024-03-01 12:00:00+02:00", "2024-03-01T10:00:00.5", "2024-03-01T23:00-05:00"]

    def value(depth=0):
        kind = rng.random() if depth < 2 else 1
        if kind < 0.15:
            return {key: value(depth + 1) for key in rng.sample("abc", rng.randint(0, 3))}
        if kind < 0.3:
            return [
                {"k": rng.choice("xyz"), "a": value(2)} if kind < 0.25 else value(2) for _ in range(rng.randint(0, 3))
            ]
        return rng.choice(plain)

    def changed(old):
        if rng.random() < 0.1:
            return value()
        if isinstance(old, dict):
            return {key: changed(each) for key, each in old.items() if rng.random() > 0.1} | rng.choice(
                [{}, {"a": 1, "b": 2}]
            )
        return rng.sample(old, len(old)) if isinstance(old, list) else old

    before, after = {}, {}
    for entity in (f"e{n}" for n in range(400)):
        key = rng.choice(["id", "ID", "name", "other"])
        identities = [
            {key: n} | rng.choice([{}, {"entity_id": n % 2}]) for n in rng.sample(range(12), rng.randint(0, 4))
        ]
        before[entity] = [identity | {field: value() for field in "uvw"} for identity in identities]
        after[entity] = [
            identity
            | {field: changed(record[field]) for field in "uvw" if rng.random() > 0.1}
            | rng.choice([{}, {"a": 1, "b": 1}])
            for identity, record in zip(identities, before[entity], strict=True)
            if rng.random() > 0.05
        ]
        rng.shuffle(after[entity])
    return before | {"settings": {"a": 1}, "count": 1, "gone": [{}]}, after | {"settings": {}, "count": "1"}


def test_the_verdicts_are_those_of_agentenvs_own_validator(site, mail, folder):
    source = "agent_env/task_step/task_steps/multienv_validator/universe_comparison.py"
    theirs = runpy.run_path(str(importlib.metadata.distribution("agentenv-framework").locate_file(source)))
    original, first = random_states(1)
    second = first | {name: records for name, records in original.items() if name.endswith("7")}
    exports = iter([first, second])
    mail.export = lambda _: next(exports)
    put(site, "random", {"seed.json": json.dumps(original)} | NAMED_MAIL)
    stored = set(site.state.glob("artifacts/**/*"))

    done = artifact(site, "validate", "random", "--into", mail.url, "--bundle", folder / "bundle")

    def compare(earlier, later):
        return theirs["compare_dicts"](theirs["normalize"](earlier), theirs["normalize"](later), "", "")

    expected, _ = theirs["classify_issues"](compare(original, first), compare(first, second))
    found = json.loads(done.stdout)["services"]["mail"]["issues"]
    assert [issue | {"detail": ""} for issue in found] == [issue | {"detail": ""} for issue in expected]
    assert len({issue["type"] for issue in found}) == 5 and any("benign_reshape" in issue for issue in found)
    assert done.returncode == 1 and mail.calls == ["data/reset", "data/add", "data/get"] * 2 and mail.state == first
    assert json.loads((folder / "bundle/original/mail.json").read_text()) == original
    assert set(site.state.glob("artifacts/**/*")) == stored


def test_a_step_gets_a_payload_unpacked_only_if_it_asks(site, folder):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("root/in/a.txt", "zipped")
        archive.writestr("data.json", json.dumps({"files": [{"path": "b.txt", "content": "listed"}]}))
    put(site, "payload", {"seed.zip": packed.getvalue()})
    source = "from pathlib import Path\nset_output(sorted(f.name for f in Path(artifact_path('payload')).rglob('*')))"

    assert site.step(source, artifacts=[{"id": "payload"}]).output == ["seed.zip"]
    assert site.step(source, artifacts=[{"id": "payload", "unpack": True}]).output == ["a.txt", "b.txt", "in"]
    assert site.step(source, artifacts=[{"id": "tree", "unpack": True}]).status == 400
    script = folder / "main.py"
    script.write_text("from agentworks_output import *\n" + source)
    done = slotrun("run", script, "--unpack-artifact", "payload:1", "--user", "user-a", state=site.state)
    assert json.loads(done.stdout) == ["a.txt", "b.txt", "in"], done.stderr
