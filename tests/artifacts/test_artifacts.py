"""Artifacts through the command line, the routes and /api/execute."""

import gzip
import hashlib
import io
import json
import os
import pty
import secrets
import socket
import subprocess
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import (
    HELPER_IMPORT,
    PYTHON,
    SLOTRUN,
    Service,
    clean_env,
    require_root,
    slotrun,
    wait_until,
    write_files,
)
from support.hosts import deployed

MAIL = {"inbox/a.json": '{"to":"ann"}', "top.json": "{}"}
AWKWARD = dict.fromkeys(
    ['a b/it\'s "so".txt', "$(touch ran)", "`touch ran`; touch ran", "-rf", "日本語/é 😀", ".env", "100%41#?"], "text"
)
READ_TREE = """
from pathlib import Path
root = Path(artifact_path("mail"))
set_output({str(file.relative_to(root)): file.read_text() for file in root.rglob("*") if file.is_file()})
"""
TRY_TO_ALTER = """
import os
root, done = artifact_path("mail"), []
file = root + "/top.json"
for name, attempt in {
    "chmod": lambda: os.chmod(file, 0o777),
    "write": lambda: open(file, "w").write("altered"),
    "create": lambda: open(root + "/inbox/new", "w"),
    "link": lambda: os.link(file, os.environ["STEP_OUTPUT_DIR"] + "/link"),
    "remove": lambda: os.remove(root + "/inbox/a.json"),
}.items():
    try:
        attempt()
        done.append(name)
    except OSError:
        pass
set_output(done)
"""


def tar_of(files, mode=0o644):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content.encode()), mode
            tar.addfile(entry, io.BytesIO(content.encode()))
    return packed.getvalue()


def files_in(packed):
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        return {entry.name: tar.extractfile(entry).read().decode() for entry in tar}


def tree_at(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def blob_of(state, user, content):
    digest = hashlib.sha256(content.encode()).hexdigest()
    return state / "artifacts/parts" / user / "blobs" / digest[:2] / digest


class User:
    """A new user id on a service, with no artifacts."""

    def __init__(self, service):
        self.service, self.id = service, "user-" + secrets.token_hex(4)

    def call(self, method, path="", body=None):
        return self.service.call(method, "/api/artifacts" + path, body, user=self.id)

    def put(self, files, name="mail", mode=0o644):
        reply = self.call("PUT", "/" + name, tar_of(files, mode))
        assert reply.status in (200, 201), reply.raw
        return reply.json

    def step(self, source, **fields):
        return self.service.step(source, user=self.id, **{"artifacts": [{"id": "mail"}], **fields})

    def collect(self, command, **options):
        folder = self.service.workspace()
        wanted = {"id": "made", "path": str(folder.relative_to(self.service.docs) / "out")}
        return self.service.execute(folder, command, user=self.id, collect_artifact=wanted, **options)

    def stored(self):
        return tree_at(self.service.state / "artifacts/parts" / self.id)


@pytest.fixture
def user(service):
    return User(service)


def test_the_commands_put_show_export_verify_and_prune(folder):
    state = folder / "state"
    write_files(folder / "my mail", MAIL | AWKWARD)

    def artifact(*arguments, code=0):
        done = slotrun("artifact", *arguments, "--user", "ann", state=state, cwd=folder)
        assert done.returncode == code and "\tat " not in done.stderr, done.stderr
        return json.loads(done.stdout) if code == 0 else done.stderr

    assert artifact("put", "my mail", "--id", "mail") == {"id": "mail", "version": 1}
    assert [(row["id"], row["files"]) for row in artifact("list")["artifacts"]] == [("mail", 9)]
    assert list(artifact("show", "mail:1")["file_artifact_refs"]) == sorted(MAIL | AWKWARD)
    artifact("export", "mail", "out")
    assert tree_at(folder / "out").keys() - tree_at(folder / "my mail").keys() == {"artifact.toml"}
    assert artifact("put", "out") == {"id": "mail", "version": 1}
    assert artifact("verify", "mail")["exportable"] is True
    assert "has no version 2" in artifact("show", "mail:2", code=2)

    blob_of(state, "ann", "{}").write_text("[]")
    blob_of(state, "ann", "{}").with_name("0" * 64).write_text("orphan")
    assert "'top.json' in mail:1 no longer matches its digest" in artifact("verify", "mail", code=125)
    assert artifact("prune") == {"files": 1, "size": 6}
    assert not list(folder.rglob("ran"))


def test_long_work_shows_a_bar_on_a_terminal(folder):
    (folder / "big").mkdir()
    with (folder / "big/zeros").open("wb") as file:
        file.truncate(7 << 30)
    terminal, device = pty.openpty()
    env = clean_env({"SLOTRUN_STATE_DIR": str(folder / "state")})
    with subprocess.Popen([SLOTRUN, "artifact", "put", folder / "big", "--id", "big"], stderr=device, env=env) as put:
        os.close(device)
        shown = b""
        try:
            while b"/7168.0 MiB" not in shown:
                shown += os.read(terminal, 1024)
        finally:
            put.kill()
            os.close(terminal)

    assert b"\r\x1b[KReading [" in shown
    assert json.loads(slotrun("artifact", "list", state=folder / "state").stdout) == {"artifacts": []}
    assert json.loads(slotrun("artifact", "prune", state=folder / "state").stdout)["files"] == 1
    assert sorted(tree_at(folder / "state")) == ["artifacts/parts/default/lock", "in-use.lock"]


@pytest.mark.parametrize("keep_output", [False, True])
def test_run_loads_one_artifact_and_collects_another(folder, keep_output):
    state = folder / "state"
    source = "import os, shutil\nshutil.copytree(artifact_path('mail'), os.environ['STEP_OUTPUT_DIR'] + '/out')\n"
    write_files(folder, {"code/main.py": HELPER_IMPORT + source + "set_output(1)", "mail.tgz": tar_of(MAIL)})
    assert slotrun("artifact", "put", folder / "mail.tgz", "--id", "mail", state=state).returncode == 0
    flags = ["--artifact", "mail:1", "--collect-artifact", "copy=out", *["--output-dir", folder / "o"] * keep_output]

    done = slotrun("run", folder / "code/main.py", "--python", PYTHON, *flags, state=state)
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    assert "collected copy:1" in done.stderr
    assert list(json.loads(slotrun("artifact", "show", "copy", state=state).stdout)["file_artifact_refs"]) == [*MAIL]


def test_the_routes_store_and_return_an_archive(user):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("seed.json", "{}")

    assert (user.call("PUT", "/mail", packed.getvalue()).status, user.put(MAIL)["version"]) == (201, 2)
    exported = user.call("GET", "/mail/archive")
    assert files_in(exported.raw).keys() == {"artifact.toml", *MAIL}
    again = user.call("PUT", "/mail", exported.raw)
    assert (again.status, again.json) == (200, {"id": "mail", "version": 2})
    assert user.call("GET", "/mail?version=1").json["file_artifact_ref"] == {"id": "mail__file", "version": 1}
    assert files_in(user.call("GET", "/mail/archive?version=1&files_only=true").raw) == {"seed.json": "{}"}
    assert user.call("GET").json == {
        "artifacts": [{"id": "mail", "version": 2, "type": "environment", "files": 2, "size": 14}]
    }
    assert User(user.service).call("GET", "/mail").status == 404
    assert user.service.call("GET", "/api/artifacts/mail", headers={"X-Workspace-Token": None}).status == 401


def test_one_file_is_stored_as_it_is(user):
    def stored(path, body, **headers):
        reply = user.service.call("PUT", "/api/artifacts/rows" + path, body, user=user.id, headers=headers)
        return files_in(user.call("GET", "/rows/archive?files_only=true").raw) if reply.status == 201 else reply.status

    assert stored("", b"a,b") == {"rows": "a,b"}
    assert stored("?filename=M%C3%A4rz.csv", gzip.compress(b"a"), **{"Content-Encoding": "gzip"}) == {"März.csv": "a"}
    assert stored("?filename=kept.tar", bytes(1024)) == {"kept.tar": "\0" * 1024}
    assert stored("", b"--x", **{"Content-Type": "multipart/form-data; boundary=x"}) == 415


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_gzip_data_that_is_cut_short_is_called_so(user, headers):
    packed = tar_of(MAIL)
    for end in (5, len(packed) // 2, -3):
        reply = user.service.call("PUT", "/api/artifacts/cut", packed[:end], user=user.id, headers=headers)
        assert reply.status == 400 and "cut short" in reply.json["error"], end


def test_an_id_with_slashes_works_plain_and_encoded(user):
    assert user.put(MAIL, "@local/my%20team/mail") == {"id": "@local/my team/mail", "version": 1}
    assert user.call("GET", "/%40local%2Fmy%20team%2Fmail").json["environment_name"] == "mail"
    assert "top.json" in files_in(user.call("GET", "/@local/my%20team/mail/archive").raw)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("PUT", "/a__b", tar_of(MAIL), 400, "holds '__'"),
        ("PUT", "/new", b"\x1f\x8b\x08" + b"text " * 1_000_000, 400, "not a whole tar.gz"),
        ("PUT", "/new?filename=..", b"text", 400, "the filename '..'"),
        ("PUT", "/new", tar_of({"../up": "x"}), 400, "'../up'"),
        ("GET", "/none", None, 404, "this user has mail"),
        ("GET", "/mail/archive?version=9", None, 404, "no version 9"),
        ("GET", "/mail?version=first", None, 400, "whole number"),
    ],
    ids=["id", "body", "filename", "path", "unknown id", "unknown version", "bad version"],
)
def test_the_routes_refuse_by_name_and_store_nothing(user, method, path, body, status, words):
    user.put(MAIL)
    before = user.stored()

    reply = user.call(method, path, body)
    assert reply.status == status and words in reply.json["error"]
    assert user.stored() == before


def test_an_upload_that_breaks_off_leaves_nothing(user):
    user.put(MAIL)
    before, body = user.stored(), tar_of({"a": secrets.token_hex(500_000)})
    head = f"PUT /api/artifacts/mail HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\nX-User-ID: {user.id}\r\n"
    work = user.service.state / "artifacts/parts" / user.id / "work"
    with socket.create_connection(("127.0.0.1", user.service.port)) as client:
        client.sendall(f"{head}X-Workspace-Token: {user.service.token}\r\n\r\n".encode() + body[:-100])
        wait_until(lambda: os.listdir(work), "the upload to begin")

    wait_until(lambda: not os.listdir(work), "the upload to be dropped")
    assert user.stored() == before


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_awkward_names_load_and_run_nothing(user, engine):
    user.put({"old": "1"})
    user.put(AWKWARD)

    reply = user.step(READ_TREE, engine=engine)
    assert reply.output == AWKWARD
    assert reply.data["artifacts"] == [{"id": "mail", "version": 2}]
    # Other tests leave folders there that are too deep for `rglob`.
    assert subprocess.check_output(["find", user.service.docs, "-name", "ran"]) == b""


def test_the_artifacts_file_names_every_file(user):
    user.put(AWKWARD)
    user.put({"seed.json": "{}"}, "one")
    source = """
import json, os, urllib.parse
parts = {name: entry["parts"] for name, entry in json.load(open(os.environ["STEP_ARTIFACTS_FILE"])).items()}
read = lambda part: open(urllib.parse.unquote(urllib.parse.urlparse(part["file"]["uri"]).path)).read()
tree = {part["metadata"]["urn:agentenv:data-objects/v1"]["path"]: read(part) for part in parts["mail"]}
set_output([tree, parts["one"], artifact_path("one")])
artifact_path("two")
"""
    reply = user.step(source, artifacts=[{"id": "mail"}, {"id": "one", "version": 1}])

    tree, one, path = reply.data["output"]
    file = {"uri": f"file://{path}/seed.json", "mimeType": "application/json", "name": "seed.json"}
    assert (tree, one) == (AWKWARD, [{"kind": "file", "file": file}])
    assert "LookupError: no loaded artifact is named 'two'; there are: 'mail', 'one'" in reply.data["stderr"]
    assert Path(path).name.startswith(".agentenv-load-") and not Path(path).exists()


def test_a_file_of_an_earlier_load_does_not_block_a_folder(user):
    for files in ({"inbox": "a file"}, {"inbox/a.json": "{}", "b": ""}):
        user.put(files)
        assert user.step(READ_TREE).output == files


def test_a_program_in_an_artifact_runs(user):
    user.put({"greet": "#!/bin/sh\necho hello"}, mode=0o755)
    source = "import subprocess\nset_output(subprocess.check_output([artifact_path('mail') + '/greet'], text=True))"
    assert user.step(source).output == "hello\n"


def test_two_loads_at_once_both_finish(user):
    user.put(MAIL)
    shared = user.service.workspace()
    meet = f"""
import os, time
open("{shared}/" + os.path.basename(artifact_path("mail")), "w").close()
while len(os.listdir("{shared}")) < 2:
    time.sleep(0.01)
"""

    def load(_):
        folder = user.service.workspace({"main.py": HELPER_IMPORT + meet + READ_TREE})
        guard = {"write_paths": [str(folder), str(shared)]}
        return user.service.execute(folder, user=user.id, guard=guard, artifacts=[{"id": "mail"}]).output

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(load, range(2))) == [MAIL, MAIL]


def alter_then_load(user, **options):
    """What a step managed to do to its load, which has to reach neither the store nor the next load."""
    user.put(MAIL)
    before = user.stored()
    done = user.step(TRY_TO_ALTER, **options).output
    modes = "\nassert not any(file.stat().st_mode & 0o111 for file in root.rglob('*.json'))"
    assert user.step(READ_TREE + modes, **options).output == MAIL
    assert user.stored() == before
    return done


def test_a_slot_cannot_alter_what_it_was_given(user):
    assert alter_then_load(user) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pair", "container", "user", "no-userns"])
def test_loads_are_safe_and_collect_works_on_every_kind_of_host(kind):
    require_root()
    with deployed(kind, *["--allow-unguarded"] * (kind == "user")) as service:
        assert alter_then_load(User(service)) == (["chmod"] if kind == "no-userns" else [])
        if kind == "user":
            assert "write" in alter_then_load(User(service), folder_guard=None)

        user = User(service)
        made = user.collect("umask 077; mkdir -p out/d; echo 1 > out/d/a; echo 2 > out/run; chmod u+x out/run")
        assert "collected_artifact" in made.data, made.raw
        source = (
            "import os\nset_output([os.access(artifact_path('made') + name, os.X_OK) for name in ('/d/a', '/run')])"
        )
        assert user.step(source, artifacts=[{"id": "made"}]).output == [False, True]


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"artifacts": [{"id": "none"}]}, 404, "no artifact 'none'"),
        ({"artifacts": [{"id": "mail", "version": 5}]}, 404, "no version 5"),
        ({"artifacts": [{"id": "mail", "version": 0}]}, 400, "whole number"),
        ({"artifacts": ["mail"]}, 400, "wrong shape"),
        ({"artifacts": [{"id": "mail"}, {"id": "mail", "version": 1}]}, 400, "loaded twice"),
        ({"collect_artifact": {"id": "a__b", "path": "x"}}, 400, "holds '__'"),
        ({"collect_artifact": {"id": "made", "path": "../state"}}, 400, "holds '..'"),
        ({"collect_artifact": {"id": "made", "path": "elsewhere"}}, 400, "lies in no write path"),
        ({"artifacts": [{"id": "mail"}]}, 500, "'top.json' in mail:1 no longer matches its digest"),
    ],
)
def test_a_request_that_cannot_be_staged_starts_nothing(user, fields, status, words):
    user.put(MAIL)
    blob_of(user.service.state, user.id, "{}").write_text("[]")
    folder = user.service.workspace()

    reply = user.service.execute(folder, "touch started", user=user.id, **fields)
    assert reply.status == status and words in reply.json["error"]
    assert os.listdir(folder) == []


def test_collect_keeps_every_path_and_makes_a_version_each_time(user):
    command = "umask 077; mkdir -p out/__pycache__ && printf 1 > out/__pycache__/only"
    for version in (1, 2):
        assert user.collect(command).data["collected_artifact"] == {"id": "made", "version": version}

    assert user.call("GET", "/made/archive").status == 409
    assert files_in(user.call("GET", "/made/archive?files_only=true").raw) == {"__pycache__/only": "1"}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("true", "did not make it"),
        ("mkdir out", "holds no files"),
        ("ln -s /etc out", "is a symbolic link"),
        ("mkdir out; touch out/a; ln -s /etc/hostname out/link", "'link' is a symbolic link"),
        ("mkdir out; mkfifo out/pipe", "'pipe' is a FIFO"),
        ("mkdir out; truncate -s 9G out/holes", "larger than the limit"),
        ("mkdir out; touch out/a; echo { > result.json", "not valid JSON"),
        ("mkdir out; touch out/a; exit 3", ""),
    ],
)
def test_a_folder_that_is_refused_or_a_failed_command_stores_nothing(user, command, words):
    reply = user.collect(command)

    assert words in reply.data.get("output_error", "") and "collected_artifact" not in reply.data
    assert user.stored() == {}


def test_collect_takes_nothing_that_the_step_could_not_read(user):
    folder = user.service.workspace({"private": "secret", "kept/blocked": "secret"})
    (folder / "private").chmod(0o600)

    def collect(command, path, **guard):
        wanted = {"id": "made", "path": str(folder / path)}
        return user.service.execute(folder, command, user=user.id, collect_artifact=wanted, guard=guard)

    assert "could not read itself" in collect("mkdir out && mv private out", "out").data["output_error"]
    assert "which is blocked" in collect("true", "kept", blocked_paths=[str(folder / "kept/blocked")]).json["error"]
    assert user.stored() == {}


def test_a_killed_step_leaves_no_load_folder(user):
    user.put(MAIL)
    before = user.stored()

    for ending, fields in (("os.kill(os.getpid(), 9)", {}), ("time.sleep(600)", {"timeout": 2})):
        reply = user.step(f"import os, time\nprint(artifact_path('mail'))\n{ending}", **fields)
        load = Path(reply.data["stdout"].strip())
        assert reply.data["exit_code"] in (137, -1) and load.parent.is_dir() and not load.exists()
    assert user.stored() == before


def test_a_killed_service_leaves_the_store_unchanged_and_its_loads_are_swept():
    require_root()
    with Service("--max-artifact-files", 2) as service, ThreadPoolExecutor() as pool:
        user = User(service)
        user.put(MAIL)
        user.put({"tool": "goes to the disk area"}, "tools", mode=0o755)
        assert user.call("PUT", "/many", tar_of(AWKWARD)).status == 413
        before = user.stored()
        source = "import time\nset_output([artifact_path('mail'), artifact_path('tools')])\ntime.sleep(600)"
        folder = service.workspace({"main.py": HELPER_IMPORT + source})
        fields = {"artifacts": [{"id": "mail"}, {"id": "tools"}], "collect_artifact": {"id": "x", "path": str(folder)}}
        call = pool.submit(service.execute, folder, user=user.id, **fields)
        wait_until((folder / "result.json").exists, "the step to start")
        loads = [Path(path) for path in json.loads((folder / "result.json").read_text())]
        assert all(load.is_dir() for load in loads)

        service.kill()
        assert call.exception() is not None
        service.start()

        wait_until(lambda: not any(load.parent.exists() for load in loads), "the sweep")
        assert user.stored() == before
        assert user.step(READ_TREE).output == MAIL


@pytest.mark.slow
def test_graalpy_loads_and_collects_as_cpython_does(user, folder):
    source = """
import os, shutil
for name in ("mail", "tools"):
    shutil.copytree(artifact_path(name), os.environ["STEP_OUTPUT_DIR"] + "/out/" + name)
"""
    write_files(folder, {"main.py": HELPER_IMPORT + source + TRY_TO_ALTER})
    user.put(MAIL | AWKWARD)
    user.put({"run": "lies in the disk area"}, "tools", mode=0o755)
    flags = ["--user", user.id, "--artifact", "mail", "--artifact", "tools", "--collect-artifact", "copy=out"]

    done = slotrun("run", folder / "main.py", "--engine", "graalpy", *flags, state=user.service.state)
    assert (done.returncode, done.stdout) == (0, "[]\n"), done.stderr
    packed = user.call("GET", "/copy/archive?files_only=true").raw
    expected = {f"mail/{path}": text for path, text in (MAIL | AWKWARD).items()}
    assert files_in(packed) == expected | {"tools/run": "lies in the disk area"}
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        assert [entry.name for entry in tar if entry.mode & 0o100] == ["tools/run"]
