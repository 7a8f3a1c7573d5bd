"""What a plan asks for holds, and no value or schema can hold the service up."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Service, require_root, wait_until
from support.model_server import KEY, ModelServer, Refuse, Say
from support.relay_api import new_relay
from support.relays import agent, script, write_relay

COMPANY = "set_output('International Business Machines Corporation of Northern America Inc.')"
BACKTRACKS = {"pattern": "^(?! )([A-Za-z]+ ?){1,20}$"}


@pytest.fixture(scope="module")
def small():
    """A 512 MiB heap, one command at a time, and a queue of one."""
    require_root()
    with ModelServer() as models:
        secrets = {"SECRET_MINE": "mine-1234", "SECRET_THEIRS": "theirs-5678"}
        env = models.env() | secrets | {"SLOTRUN_JAVA_OPTS": "-Xmx512m"}
        with Service("--max-concurrent", 1, "--max-queue", 1, env=env) as server:
            server.models = models
            yield server
            assert "OutOfMemoryError" not in server.log.read_text()


def error_of(relay):
    run = relay.end(relay.start())
    assert run["status"] == "failed", run
    return run["error"]


def test_check_refuses_a_near_miss_and_warns_of_other_fields(cli, tmp_path):
    done = cli.run("relay", "check", write_relay(tmp_path / "r", script("a", "", deny_netwrok=True)))
    assert done.returncode == 2 and 'write "deny_network": true' in done.stderr
    done = cli.run("relay", "check", write_relay(tmp_path / "r", script("a", "", colour="red")))
    assert done.returncode == 0 and "warning: planning/plan.json" in done.stderr and "'colour'" in done.stderr


def test_an_unlisted_caller_finds_no_function_in_any_release(small):
    relay = new_relay(small, script("a", "set_output(1)"))
    manifest = json.loads((relay.folder / "workflow.json").read_text())
    manifest["schedules"][0]["function"]["allowed_callers"] = [{"type": "user", "id": "ann"}]
    (relay.folder / "workflow.json").write_text(json.dumps(manifest))
    relay.publish()
    assert relay.as_user("ann").result() == 1
    assert [relay.as_user("bob").trigger(version=version).status for version in (None, "v1")] == [404, 404]


def test_a_new_release_asserts_formats(small):
    relay = new_relay(small, script("a", "set_output('tomorrow')", output_schema={"format": "date"}))
    assert "date" in error_of(relay)


def test_only_what_a_run_was_given_is_masked(small):
    code = f"print('mi\\x1b[1mne-1234 theirs-5678 {KEY}'); set_output('mine-1234 theirs-5678')"
    relay = new_relay(small, script("a", code), secrets=["MINE"])
    run = relay.end(relay.start({"guess": "theirs-5678"}))["run_id"]
    assert relay.call("GET", f"/runs/{run}/steps/a/logs/1").raw.decode() == f"*** theirs-5678 {KEY}\n"
    assert relay.ok("GET", f"/runs/{run}/steps/a")["output"]["text"] == '"*** theirs-5678"'
    assert "theirs-5678" in relay.ok("GET", f"/runs/{run}/input")["text"]


def test_a_key_that_a_provider_quotes_is_masked(small):
    small.models.will(Refuse(401, f"wrong key {KEY}"))
    assert "wrong key ***" in error_of(new_relay(small, agent("ask", "Hello")))


def test_tokens_are_shown_for_each_call_attempt_node_and_run(small):
    retry = {"max_attempts": 2, "backoff_seconds": 0}
    relay = new_relay(small, agent("first", "Hi", retry=retry), script("plain", "set_output(1)"), agent("last", "Bye"))
    small.models.will(Say("1", cut_off=True), "1", "2")
    run = relay.start()
    call = {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 7}

    def usage(calls):
        return {name: calls * count for name, count in call.items()} | {"model_calls": calls}

    ended, trace, step = relay.end(run), *(relay.ok("GET", f"/runs/{run}/{path}") for path in ["trace", "steps/first"])
    assert ended["usage"] == trace["usage"] == usage(3)
    assert [each.get("usage") for each in ended["steps"]] == [usage(2), None, usage(1)]
    assert [each.get("usage") for each in trace["attempts"]] == [usage(1), usage(1), None, usage(1)]
    assert step["usage"] == usage(2) and [each["calls"] for each in step["attempts"]] == [[call], [call]]
    assert b"[tokens] 100 in (30 cached), 7 out" in relay.call("GET", f"/runs/{run}/steps/last/logs/1").raw


def test_a_pattern_that_backtracks_obeys_the_timeout_and_a_stop(small):
    assert "timed out" in error_of(new_relay(small, script("a", COMPANY, output_schema=BACKTRACKS, timeout_seconds=2)))
    relay = new_relay(small, script("a", COMPANY + "; print('holding')", output_schema=BACKTRACKS))
    run = relay.start()
    relay.await_hold(run, "a")
    assert relay.ok("POST", f"/runs/{run}/stop")["status"] == "stopped"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "schema", "error"),
    [
        ("'€' + 'a line\\n' * (7500 << 10)", {"minLength": 1, "pattern": "^€"}, None),
        ("[{'id': n, 'note': 'x' * 40} for n in range(980_000)]", {"items": {"required": ["id"]}}, None),
        ("[0] * (5 << 20)", {"items": {"type": "string"}, "uniqueItems": True}, "and many more"),
    ],
    ids=["60-MiB-text", "60-MiB-rows", "10-MiB-wrong"],
)
def test_a_large_value_is_checked_on_a_small_heap(small, value, schema, error):
    relay = new_relay(small, script("a", f"set_output({value})", output_schema=schema), script("b", "set_output(1)"))
    if error:
        assert error in error_of(relay)
    else:
        assert relay.result() == 1


def test_an_input_of_huge_numbers_is_refused(small):
    body = b'{"function":"run","idempotency_key":"k","input":{"n":[' + b"1e999," * 500_000 + b"1]}}"
    reply = new_relay(small, script("a", "set_output(1)")).call("POST", "/runs", body)
    assert reply.status == 413 and b"numbers written out" in reply.raw


def test_a_reply_and_a_conversation_have_limits(small):
    small.models.will(json.dumps("x" * (4 << 20)))
    assert "the reply is over the limit of 4194304 bytes" in error_of(new_relay(small, agent("ask", "Hello")))
    large = script("large", "set_output('x' * (6 << 20))")
    assert "conversation is over" in error_of(new_relay(small, large, agent("ask", "{{steps.large.output}}" * 9)))


def test_a_tool_that_finds_the_queue_full_waits_within_its_agents_time(small):
    tool = script("look", "set_output(7)")
    patient, hurried = (new_relay(small, agent("ask", "Hi", tools=[tool], timeout_seconds=s)) for s in (100, 1))
    folder = small.workspace()
    before = len(small.models.requests)
    with ThreadPoolExecutor() as pool:
        hold = "until [ -e go ]; do sleep 0.02; done"
        commands = [pool.submit(small.execute, folder, hold) for _ in range(3)]
        try:
            wait_until(lambda: any(each.done() and each.result().status == 429 for each in commands))
            small.models.will(Say(calls=[("look", {})]), Say(calls=[("look", {})]), "7")
            assert "timed out" in error_of(hurried)
            run = patient.start()
            wait_until(lambda: b"[call look]" in patient.call("GET", f"/runs/{run}/steps/ask/logs/1").raw)
        finally:
            (folder / "go").touch()
    assert patient.end(run)["result"] == 7
    assert len(small.models.requests) - before == 3
