"""What the operator's commands and the routes make of mistakes, and of a service that is not root."""

import contextlib
import hashlib
import json
import secrets
import shutil
import sqlite3
import time

import pytest

from promises.shown import SHOWN, Shell, adapted
from support import ORDINARY_UID, Service, require_root, slotrun, wait_until
from support.e2b import E2bService
from support.operators import Bearer, Operator
from support.relay_api import HOLD, new_relay
from support.relays import script


@pytest.mark.parametrize(
    ("body", "status", "remedy"),
    [
        ({"value": ""}, 400, "delete the secret"),
        ({"value": "hush\0"}, 400, "Base64"),
        ({"value": "hush" * 20_000}, 413, "64 KiB"),
        ({"value": 7}, 400, "a string"),
        ({"valeu": "hush"}, 400, "value is missing"),
        (b'{"value": hush}', 400, "write it as"),
    ],
)
def test_a_bad_secret_is_refused_and_not_quoted(service, body, status, remedy):
    reply = service.call("PUT", "/api/secrets/A", body)
    assert (reply.status, remedy in reply.json["error"], b"hush" in reply.raw) == (status, True, False)


def test_no_name_or_user_leads_out_of_its_folder(service):
    assert service.call("PUT", "/api/secrets/.a", {"value": "x"}).status == 400
    assert service.call("PUT", "/api/secrets/a", {"value": "x"}, user="..").status == 400
    assert service.call("GET", "/api/usage?from=yesterday").status == 400


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["key", "create", "--user", "../a"], "letters, digits"),
        (["key", "create", "--user", "a", "--expires", "30"], "30d"),
        (["key", "revoke", "../../token"], "key list"),
        (["quota", "set", "--user", "a", "--max-commands", "0"], "1 or more"),
        (["secret", "set", "A", "hush", "--user", "a"], "on stdin"),
        (["user", "delete", "mistyped"], "slotrun usage"),
    ],
)
def test_a_wrong_call_names_the_remedy(folder, words, remedy):
    done = slotrun(*words, state=folder / "state")
    assert (done.returncode, remedy in done.stderr, done.stdout) == (2, True, ""), done.stderr
    assert "hush" not in done.stderr


def test_a_key_from_another_state_folder_is_explained(service, folder):
    made = slotrun("key", "create", "--user", "a", state=folder / "mistyped")
    refused = Bearer(service, **json.loads(made.stdout)).call("GET", "/api/usage")
    assert (refused.status, "--state-dir" in refused.json["error"], "--state-dir" in made.stderr) == (401, True, True)


def test_a_key_file_binds_before_the_first_secret_and_a_damaged_quota_holds_its_user_alone(folder):
    require_root()
    (key_file := folder / "key").write_text(secrets.token_hex(32))
    env = {"SLOTRUN_SECRETS_KEY_FILE": str(key_file)}
    state = folder / "state"
    assert "chmod" in slotrun("secret", "set", "A", "--user", "a", input="x", env=env, state=state).stderr
    key_file.chmod(0o600)
    (state / "tenants/quotas").mkdir(parents=True)
    for name, content in {"changed.json": "", "quotas/ann": "{", "quotas/bob": '{"format":1,"max_runs":3}'}.items():
        (state / "tenants" / name).write_text(content)
    with Service(env=env, root=folder) as service:
        refused = Operator(service).run("secret", "set", "A", "--user", "a", input="x")
        assert (refused.returncode, "lies elsewhere" in refused.stderr) == (125, True)
        quotas = [service.call("GET", "/api/usage", user=user).json["quota"]["max_runs"] for user in ("ann", "bob")]
        assert quotas == [0, 3]
        wait_until(lambda: b"quotas/ann is damaged" in service.call("GET", "/health").raw, "the damage to show")


def test_root_acts_as_the_owner_of_the_state_folder_and_a_key_expires():
    require_root()
    with Service(uid=ORDINARY_UID) as service:
        operator = Operator(service)
        lasting, brief = operator.key("ann"), operator.key("ann", "--expires", "1s")
        operator.ok("secret", "set", "PIN", "--user", "ann", input="x")
        assert {path.stat().st_uid for path in service.state.rglob("*")} == {ORDINARY_UID}
        assert [secret["name"] for secret in lasting.call("GET", "/api/secrets").json["secrets"]] == ["PIN"]
        time.sleep(1)
        assert "expired" in brief.call("GET", "/api/secrets").json["error"]
        listed = operator.ok("key", "list")["keys"]
        assert [(key["id"], key["works"]) for key in listed] == [(lasting.id, True), (brief.id, False)]


def test_the_key_of_the_secrets_can_be_moved_and_no_run_gets_the_services_value_without_it(folder):
    require_root()
    with Service(env={"SECRET_PIN": "the-services"}) as service:
        relay = new_relay(service, script("a", "set_output(os.environ['SECRET_PIN'])"), secrets=["PIN"])
        assert service.call("PUT", "/api/secrets/PIN", {"value": "their-own"}).status == 201
        shutil.move(service.state / "tenants/secrets-key.json", folder / "key")
        (folder / "other").write_text(secrets.token_hex(32) + "\r\n")
        (folder / "other").chmod(0o600)
        for key_file in ("", str(folder / "other")):
            env = {"SLOTRUN_SECRETS_KEY_FILE": key_file}
            refused = Operator(service).run("secret", "set", "A", "--user", "a", input="x", env=env)
            assert (refused.returncode, "SLOTRUN_SECRETS_KEY_FILE" in refused.stderr) == (125, True)

        service.stop()
        service.start()
        run = relay.trigger(query="?wait=60").json
        assert (run["status"], "SLOTRUN_SECRETS_KEY_FILE" in run["error"]) == ("failed", True)
        assert "cannot be masked" in relay.ok("GET", f"/runs/{run['run_id']}/input")["text"]
        service.stop()
        service.env["SLOTRUN_SECRETS_KEY_FILE"] = str(folder / "key")
        service.start()
        assert relay.ok("POST", f"/runs/{run['run_id']}/resume?wait=60")["result"] == "their-own"


def test_nodes_wait_at_their_users_quota_of_commands_until_it_is_raised(service):
    Operator(service).ok("quota", "set", "--user", "patient", "--max-commands", 1)
    relay = new_relay(service, script("a", HOLD + "set_output(1)")).as_user("patient")
    first = relay.start()
    relay.await_hold(first, "a")
    second = relay.start()
    assert relay.ok("GET", f"/runs/{second}?wait=0.3")["status"] == "waiting_for_capacity"
    Operator(service).ok("quota", "set", "--user", "patient", "--max-commands", 2)
    relay.await_hold(second, "a")
    for run in (first, second):
        relay.let_go(run, "a")
        assert relay.end(run)["result"] == 1 and relay.attempts(run) == [("a", "completed")]


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_a_commands_processor_time_includes_its_children(service, engine):
    child = "import time\nwhile time.process_time() < 0.3: pass"
    service.step(f"import subprocess; subprocess.run(['python3', '-c', {child!r}])", engine=engine, user=engine)
    assert 0.28 < service.call("GET", "/api/usage", user=engine).json["total"]["cpu_seconds"] < 3


def test_the_keys_that_e2b_once_kept_are_taken_over_and_a_retired_one_stays_so(folder):
    (database := folder / "state/e2b/e2b.db").parent.mkdir(parents=True)
    live, retired = (hashlib.sha256(text).hexdigest() for text in (b"e2b_01", b"e2b_02"))
    with contextlib.closing(sqlite3.connect(database)) as old:
        old.executescript(f"""
            CREATE TABLE snapshots (id, owner, sandbox, name, time);
            CREATE TABLE keys (owner, sha256); INSERT INTO keys VALUES ('ann', '{live}');
            CREATE TABLE retired_keys (sha256); INSERT INTO retired_keys VALUES ('{retired}'); PRAGMA user_version=2""")
    (listed,) = json.loads(slotrun("key", "list", state=folder / "state").stdout)["keys"]
    assert (listed["id"], listed["user"], listed["works"], listed["only_e2b"]) == (live[:16], "ann", True, True)
    assert "revoked_at" in (folder / "state/tenants/keys" / retired[:16]).read_text()


@pytest.mark.slow
def test_one_key_store_serves_e2b_and_a_deleted_user_loses_their_sandboxes():
    with E2bService() as service:
        operator = Operator(service)
        key = operator.key("ann")
        as_ann = {"X-API-KEY": key.token}
        assert service.api("POST", "/sandboxes", {"templateID": "base"}, as_ann).status == 201
        assert service.api("POST", "/volumes", {"name": "v"}, as_ann).status == 201
        assert "E2B port alone" in Bearer(service, "", service.key).call("GET", "/api/relays").json["error"]
        assert [one["user"] for one in operator.ok("key", "list")["keys"]] == ["default", "ann"]
        assert operator.audited(action="key.create", user="default")["actor"] == "service"

        assert json.loads(operator.run("user", "delete", "ann").stdout)["deleted"]
        assert service.api("GET", "/v2/sandboxes", headers=as_ann).status == 401
        assert service.stored("sandboxes") == service.stored("volumes") == []


def test_the_examples_of_the_docs(folder):
    require_root()
    with Service(root=folder) as service:
        shell = Shell(folder)
        printed = shell.run(adapted("tenants: a key, a secret and a quota, unreleased", {"8080": service.port}))
        usage = json.loads(printed.splitlines()[-1])
        assert usage["user"] == "ann" and list(usage["quota"].values()) == [4, 100, 5 << 30]
        shell.run(SHOWN["upkeep: a backup, unreleased"])
    assert "CRM_TOKEN" in slotrun("secret", "list", "--user", "ann", state=folder / "new-state").stdout
