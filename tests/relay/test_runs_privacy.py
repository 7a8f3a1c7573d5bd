"""Who can read a run or a release, and what links in a Relay's folder can make the service do."""

import json
import os

from support import PYTHON, require_root
from support.cluster import ON_BOTH_DRIVERS
from support.relay_api import HOLD, RelayApi, new_relay
from support.relays import only_run, script, write_files, write_relay
from support.strangers import run_as_bob, seen_by_a_stranger

ECHO = script("out", "print(get_input()); set_output(get_input())")


def contents(folder):
    return {path: path.is_file() and path.read_text() for path in folder.rglob("*")}


@ON_BOTH_DRIVERS
def test_no_other_account_reads_a_run_or_a_private_file_of_its_release(relay_server):
    first = script("first", "print(get_input()); import keys; set_output([get_input(), keys.KEY])")
    files = {"login.json": "CLOSED-login", "code/keys.py": "KEY = 'CLOSED-key'", "notes/a.txt": "CLOSED-note"}
    relay = new_relay(
        relay_server, first, script("out", HOLD + "set_output(get_output('first'))"), files=files, publish=False
    )
    for name, mode in {"login.json": 0o600, "code/keys.py": 0o640, "notes": 0o700}.items():
        (relay.folder / name).chmod(mode)
    relay.publish()
    run = relay.start({"iban": "CLOSED-iban"})
    relay.await_hold(run, "out")
    places = [relay_server.docs, *([relay_server.worker.work] if hasattr(relay_server, "worker") else [])]
    assert seen_by_a_stranger("CLOSED-", *places) == []
    relay.let_go(run, "out")
    assert relay.end(run)["result"] == [{"iban": "CLOSED-iban"}, "CLOSED-key"]


def test_no_wider_grant_shows_a_run_or_a_private_file(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"code/key.txt": "HIDDEN-key"}, publish=False)
    (relay.folder / "code/key.txt").chmod(0o600)
    relay.publish()
    relay.result({"iban": "HIDDEN-iban"})
    for grant in (f"Workflow/{relay.id}", "Workflow", "."):
        seen = run_as_bob(
            embedded_relay_server, f"grep -Rs HIDDEN- .; cat Workflow/{relay.id}/workflow.json", read_paths=[grant]
        )
        assert relay.id in seen and "HIDDEN" not in seen


def test_links_in_a_relays_folder_lead_the_service_nowhere(embedded_relay_server, folder):
    server = embedded_relay_server
    write_relay(folder / "outside", ECHO, variables={"INPUT": '{"key": "OUTSIDE"}'}, files={"private.txt": "OUTSIDE"})
    before = contents(folder)
    relay = new_relay(server, ECHO)
    own = f"Workflow/{relay.id}"
    run_as_bob(server, f"cd {own}; ln -s {folder}/outside runs", write_paths=[own])
    run = relay.end(relay.start())

    # No command can do this, but if one could:
    log = server.docs / run["run_folder"] / "logs/out/1.log"
    log.unlink()
    log.symlink_to(folder / "outside/private.txt")
    assert relay.call("GET", f"/runs/{run['run_id']}/steps/out/logs/1").status == 500

    run_as_bob(server, f"cd {own}; mv variables old; ln -s {folder}/outside/variables variables", write_paths=[own])
    (relay.folder.parent / "linked").symlink_to(folder / "outside")
    try:
        listing = server.call("GET", "/api/relays").raw
        assert b"OUTSIDE" not in listing and b"the Relay's folder is a link" in listing
        assert b"is a link" in RelayApi(server, "linked").call("POST", "/releases").raw
    finally:
        (relay.folder.parent / "linked").unlink()
    assert relay.call("POST", "/releases").status == 400
    assert contents(folder) == before


def test_the_command_line_keeps_a_run_private_and_writes_through_no_link(cli, folder):
    require_root()
    relay = write_relay(folder / "relay", ECHO)
    cli.result("relay", "run", relay, "--python", PYTHON, "--input", '"CLOSED-input"')
    assert seen_by_a_stranger("CLOSED-input", only_run(relay)) == []
    (relay / "runs").rename(folder / "elsewhere")
    (relay / "runs").symlink_to(folder / "elsewhere")
    before = contents(folder)
    refused = cli.run("relay", "run", relay, "--python", PYTHON)
    assert refused.returncode != 0 and "runs: a symbolic link is in the way" in refused.stderr
    assert contents(folder) == before


@ON_BOTH_DRIVERS
def test_a_release_leaves_out_agentworks_own_files_and_counts_a_new_mode(relay_server):
    left_out = ["db/a", "builder/a", "chat_history/a", "costs/a", "planning/revisions/a", "code/__pycache__/a.pyc"]
    tool = script("out", "set_output(os.access(os.environ['WORKFLOW_CODE_ROOT'] + '/db/tool.sh', os.X_OK))")
    relay = new_relay(relay_server, tool, files=dict.fromkeys([*left_out, "code/db/tool.sh"], ""), publish=False)
    files = relay.publish()["files"]
    assert "code/db/tool.sh" in files and not set(files) & set(left_out)
    assert relay.result() is False
    (relay.folder / "code/db/tool.sh").chmod(0o755)
    assert [relay.call("POST", "/releases").status for _ in range(2)] == [201, 200]
    assert (relay.result(), relay.result(version="v1")) == (True, False)


def test_a_relay_that_is_too_large_or_too_deep_is_not_published(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"large": ""}, publish=False)
    os.truncate(relay.folder / "large", 20 << 30)
    refused = relay.call("POST", "/releases")
    assert refused.status == 400 and b"more than the limit of 1073741824 bytes" in refused.raw
    (relay.folder / "large").unlink()
    write_files(relay.folder, {"d/" * 200 + "x": ""})
    refused = relay.call("POST", "/releases")
    assert refused.status == 400 and b"deeper than the limit" in refused.raw


@ON_BOTH_DRIVERS
def test_allowed_callers_bind_whichever_version_is_named(relay_server):
    relay = new_relay(relay_server, ECHO)
    manifest = json.loads((relay.folder / "workflow.json").read_text())
    manifest["schedules"][0]["function"]["allowed_callers"] = [{"type": "user", "id": "ann"}]
    write_files(relay.folder, {"workflow.json": manifest})
    relay.publish()
    for named in ({}, {"version": "v1"}):
        assert [relay.as_user(user).trigger(**named).status for user in ("ann", "bob")] == [202, 404]


@ON_BOTH_DRIVERS
def test_only_a_relays_own_secrets_are_masked(relay_server):
    for secrets, shown in ((["PIN"], "***"), ([], "hunter2-hunter2")):
        relay = new_relay(relay_server, script("out", "print(*get_input()); set_output(*get_input())"), secrets=secrets)
        run = relay.end(relay.start({"hunter2-hunter2": 1}))["run_id"]
        assert relay.call("GET", f"/runs/{run}/steps/out/logs/1").raw.decode() == shown + "\n"
        assert relay.ok("GET", f"/runs/{run}/steps/out")["output"]["text"] == f'"{shown}"'


@ON_BOTH_DRIVERS
def test_a_node_that_leaves_too_deep_a_tree_fails_once(relay_server):
    relay = new_relay(
        relay_server, script("out", "os.makedirs(os.environ['STEP_OUTPUT_DIR'] + '/d' * 300); set_output(1)")
    )
    run = relay.as_user("digger").end(relay.as_user("digger").start())
    assert "deeper than the limit of 128 folders" in run["error"]
    assert relay.as_user("digger").attempts(run["run_id"]) == [("out", "failed")]


def test_closing_or_opening_a_file_is_a_change_to_publish(embedded_relay_server):
    relay = new_relay(embedded_relay_server, ECHO, files={"notes/a.txt": "LATE-note"})
    for name, mode in (("notes/a.txt", 0o600), ("notes/a.txt", 0o644), ("notes", 0o700)):
        (relay.folder / name).chmod(mode)
        assert [relay.call("POST", "/releases").status for _ in range(2)] == [201, 200]
    seen = seen_by_a_stranger("LATE-note", embedded_relay_server.docs)
    assert sorted(str(path).split("/")[-3] for path in seen) == ["v1", "v3"]
