"""Publishing, and what keeps a release and a run apart from everyone else."""

import hashlib
import json
import os
import shutil
import time
from contextlib import ExitStack, contextmanager

import pytest

from support import PYTHON, require_root, wait_until
from support.hosts import deployed, restricted
from support.relay_api import RelayApi, new_relay
from support.relays import script, write_files, write_relay

ONE = script("out", "set_output(1)")


def shelf_of(folder):
    return folder.parent / ".relay_releases" / hashlib.sha256(f"Workflow/{folder.name}".encode()).hexdigest()[:16]


def listed(server, folder):
    relays = server.call("GET", "/api/relays").json["relays"]
    return next((relay for relay in relays if relay["workspace"] == f"Workflow/{folder.name}"), None)


def test_publish_freezes_a_copy_with_the_documented_hash(cli, folder):
    kept = {"code/logs/a.py": "", "code/a-b.txt": "1", "code/a/b.txt": "2", "\uff5e.md": "3", "😀 é.md": "4"}
    left_out = dict.fromkeys([".env", "code/.x/y.py", "runs/r/x", "logs/x", "webhooks/x"], "private")
    relay = write_relay(folder / "Workflow/café au lait", ONE, files=kept | left_out)
    release = cli.result("relay", "publish", relay, "--python", PYTHON)
    own = ["workflow.json", "planning/plan.json", "variables/variables.json", "code/out/main.py"]
    names = sorted([*kept, *own], key=str.encode)
    digest = hashlib.sha256(b"".join(name.encode() + b"\0" + (relay / name).read_bytes() + b"\0" for name in names))
    copy = shelf_of(relay) / "v1"
    assert json.loads((copy / "release.json").read_text()) == release | {"format": 3}
    assert release | {"published_at": None} == {
        "version": "v1",
        "source_workspace": "Workflow/café au lait",
        "hash": digest.hexdigest(),
        "published_at": None,
        "functions": ["run"],
        "output_step_id": "out",
        "file_count": len(names),
        "files": names,
    }
    assert {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()} == {*names, "release.json"}
    assert json.loads((copy.parent / "active.json").read_text()) == {"version": "v1"}
    assert cli.result("relay", "publish", ".", "--python", PYTHON, cwd=relay) == release

    astray = cli.run("relay", "publish", write_relay(folder / "astray", ONE))
    assert astray.returncode == 2 and "move it to DOCS/Workflow/astray" in astray.stderr


def test_only_what_is_published_runs_and_a_version_can_be_named(relay_server):
    relay = new_relay(relay_server, ONE)
    relay.write(script("out", "set_output(2)"))
    assert relay.result() == 1
    assert [relay.call("POST", "/releases").status for _ in range(2)] == [201, 200]
    assert (relay.result(), relay.result(version="v1")) == (2, 1)

    refused = relay.write(script("out", "set_output(")).call("POST", "/releases")
    assert refused.status == 400 and b"code/out/main.py:3" in refused.raw
    (relay.write(ONE).folder / "code/link.py").symlink_to(relay.folder / "workflow.json")
    assert b"code/link.py: a release holds no links" in relay.call("POST", "/releases").raw
    history = relay.ok("GET", "/releases")
    assert (history["active_version"], [release["version"] for release in history["releases"]]) == ("v2", ["v1", "v2"])


def rewrite_in_place(file):
    before = file.stat()
    file.write_text(file.read_text().replace("(1)", "(7)"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


ALTERATIONS = {
    "edited": lambda copy: rewrite_in_place(copy / "code/out/main.py"),
    "added": lambda copy: write_files(copy, {".sandbox-cache/python-packages/json.py": ""}),
    "removed": lambda copy: (copy / "variables/variables.json").unlink(),
    "no record": lambda copy: (copy / "release.json").write_text("{"),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_an_altered_release_is_refused_until_it_is_published_again(relay_server, alteration):
    relay = new_relay(relay_server, ONE)
    copy = shelf_of(relay.folder) / "v1"
    if alteration == "edited":
        # By then the service trusts file times, and no longer hashes at every call.
        wait_until(lambda: time.time() > copy.stat().st_ctime + 2.5)
    assert relay.result() == 1
    ALTERATIONS[alteration](copy)
    refused = relay.trigger()
    assert refused.status == 400 and b"published Relay v1 changed after publishing" in refused.raw
    assert "changed after publishing" in listed(relay_server, relay.folder)["problems"][0]
    assert (relay.publish()["version"], relay.result()) == ("v2", 1)


def test_a_broken_folder_is_listed_with_its_problems_and_affects_no_other(relay_server):
    good, broken = new_relay(relay_server, ONE), new_relay(relay_server, ONE)
    (broken.folder / "workflow.json").write_text("{oops")
    copy = shutil.copytree(good.folder, good.folder.with_name("a-copy"))
    other_kind = good.folder.with_name("not-a-relay")
    write_files(other_kind, {"workflow.json": {"id": "plain"}})

    assert listed(relay_server, broken.folder)["problems"][0].startswith("workflow.json:1:2")
    assert f"belongs to Workflow/{good.id}" in listed(relay_server, copy)["problems"][0]
    assert listed(relay_server, copy)["active_version"] is None
    assert listed(relay_server, other_kind) is None
    assert listed(relay_server, good.folder)["problems"] == []
    assert (good.result(), broken.result()) == (1, 1)
    assert broken.call("POST", "/releases").status == 400


@contextmanager
def private_umask():
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)


@pytest.fixture(scope="module", params=["root", "pair", "user", "container"])
def host(request):
    """Each kind of deployment, started with umask 077."""
    require_root()
    with ExitStack() as stack:
        with private_umask():
            server = stack.enter_context(deployed(request.param))
        server.kind = request.param
        # Without mounts, a slot has to be able to walk to its grants.
        server.docs.chmod(0o755)
        yield server


def attempt_all(server, grant, *commands):
    """The commands that succeed under one write grant."""
    line = "; ".join(f"({command}) 2>/dev/null && echo {number}" for number, command in enumerate(commands))
    guard = {"enabled": True, "write_paths": [grant]}
    reply = server.call("POST", "/api/execute", {"command": line, "folder_guard": guard})
    if server.kind == "container":
        assert reply.status == 500 and b"/.relay_r" in reply.raw, reply.raw
        return None
    assert reply.status == 200, reply.raw
    return [commands[int(number)] for number in reply.data["stdout"].split()]


def test_no_write_grant_reaches_the_releases(host):
    make = "mkdir -p Workflow/.relay_releases/x"
    assert not attempt_all(host, "Workflow", make, "rmdir Workflow/.relay_releases")
    relay = new_relay(host, ONE)
    code = shelf_of(relay.folder).relative_to(host.docs) / "v1/code"
    for grant in ("Workflow", "."):
        allowed = f"touch Workflow/fine-{len(grant)}"
        moves = ["mv Workflow/.relay_releases Workflow/x", "mv Workflow W", f"ln {code}/out/main.py Workflow/l"]
        done = attempt_all(host, grant, make, f"touch {code}/json.py", f"chmod u+w {code}/out/main.py", *moves, allowed)
        assert done in (None, [allowed])
    (host.docs / "alias").symlink_to("Workflow/.relay_releases")
    for grant in ("Workflow/.relay_releases", str(code), "alias/new", "Workflow/x/../.relay_releases/"):
        body = {"command": "true", "folder_guard": {"enabled": True, "write_paths": [grant]}}
        reply = host.call("POST", "/api/execute", body)
        assert reply.status == 400 and b"published Relays" in reply.raw, grant
    assert relay.result() == 1


PROBE = """
def can(action):
    try:
        action()
        return True
    except OSError:
        return False

other = get_input().get("other", "/none")
code, deps = os.environ["WORKFLOW_CODE_ROOT"], os.environ["WORKFLOW_CODE_DEPS"]
set_output({
    "uid": os.getuid(),
    "own": [open(sys.argv[1]).read(), json.load(open(os.environ["WORKFLOW_TRIGGER_INPUT_FILE"])) == get_input()],
    "planted": importlib.util.find_spec("planted") is not None,
    "allowed": [name for name, action in {
        "read input": lambda: open(other + "/input.json"),
        "read output": lambda: open(other + "/execution/first/result.json"),
        "write earlier": lambda: open(sys.argv[1], "a"),
        "write code": lambda: open(code + "/planted.py", "w"),
        "write packages": lambda: os.makedirs(deps + "/planted"),
        "write draft packages": lambda: open(os.environ["RUN_FOLDER"] + "/../../.sandbox-cache/python-packages/x", "w"),
    }.items() if can(action)],
})
"""


def test_slots_read_their_own_run_and_no_other(host):
    probe = script("probe", "import importlib.util\n" + PROBE, context_dependencies=["first"])
    planted = {".sandbox-cache/python-packages/planted.py": ""}
    relay = new_relay(host, script("first", "set_output(5)"), probe, files=planted)
    first = relay.end(relay.start())
    second = relay.as_user("user-b").result({"other": str(host.docs / first["run_folder"])})
    assert (second["own"], second["planted"], second["allowed"]) == (["5", True], False, [])
    assert (second["uid"] != first["result"]["uid"]) == (host.kind != "user")
    assert second["uid"] != 0


def test_the_service_runs_and_replaces_what_root_published(host, cli):
    relay = RelayApi(host, "by-root").write(ONE)
    (relay.folder / "code/out/main.py").chmod(0o600)
    prefix = restricted("container") if host.kind == "container" else ()
    with private_umask():
        cli.result("relay", "publish", relay.folder, "--python", PYTHON, prefix=prefix)
    assert relay.result() == 1
    assert relay.write(script("out", "set_output(2)")).publish()["version"] == "v2"
