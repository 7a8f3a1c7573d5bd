"""Waits and their answers, and finding and deleting runs, on both drivers."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support import wait_until
from support.cluster import ON_BOTH_DRIVERS
from support.relay_api import new_relay
from support.relays import script, wait

pytestmark = ON_BOTH_DRIVERS
SCHEMA = {"type": "object", "required": ["ok"]}
EVERYONE = {"X-All-Users": "true"}


@pytest.fixture(scope="module")
def approval(relay_server):
    ask = wait("ask", "Pay {{input.sum}}?", output_schema=SCHEMA)
    return new_relay(relay_server, ask, script("pay", "set_output(get_output('ask')['ok'])"), secrets=["PIN"])


def test_only_the_owners_first_fitting_answer_counts(approval):
    run = approval.waiting({"sum": "12 € <b> hunter2-hunter2"})
    seen = approval.ok("GET", f"/runs/{run}?wait=600")
    url = f"{approval.path}/runs/{run}/steps/ask/answer"
    assert seen["waiting"] == {
        "step_id": "ask",
        "prompt": "Pay 12 € <b> ***?",
        "output_schema": SCHEMA,
        "answer_url": url,
    }
    assert not seen["terminal"] and approval.attempts(run) == [("ask", "waiting_for_input")]

    assert approval.as_user("user-b").answer(run, "ask", {"ok": 1}).status == 404
    assert approval.answer(run, "pay", {"ok": 1}).status == 404
    misfit = approval.answer(run, "ask", {})
    assert misfit.status == 400 and b"'ok'" in misfit.raw
    for body in (b"", b"{}", b'{"value": ', b"[1]"):
        assert approval.server.call("POST", url, body).status == 400
    assert approval.answer(run, "ask", {"ok": "x" * (1 << 20)}).status == 413
    assert [approval.call(*call).status for call in (("DELETE", f"/runs/{run}"), ("POST", f"/runs/{run}/resume"))] == [
        409
    ] * 2

    values = [[2**70 + n, "é" * 20_000] for n in range(8)]
    with ThreadPoolExecutor(8) as people:
        statuses = list(people.map(lambda value: approval.answer(run, "ask", {"ok": value}).status, values))
    assert sorted(statuses) == [202] + [409] * 7
    assert approval.end(run)["result"] == values[statuses.index(202)]
    assert approval.answer(run, "ask", {"ok": 1}).status == 409


def test_a_stopped_wait_takes_no_answer_and_asks_again_when_it_is_resumed(approval):
    run = approval.waiting({"sum": 1})
    assert approval.ok("POST", f"/runs/{run}/stop")["status"] == "stopped"
    assert approval.answer(run, "ask", {"ok": 1}).status == 409
    assert approval.ok("POST", f"/runs/{run}/resume?wait=60")["status"] == "waiting_for_input"
    assert approval.answer(run, "ask", {"ok": 2}, "?wait=60").json["result"] == 2
    assert approval.attempts(run) == [("ask", "interrupted"), ("ask", "completed"), ("pay", "completed")]


def test_each_of_two_waits_ends_a_callers_wait_and_null_is_an_answer(relay_server):
    api = new_relay(relay_server, wait("first"), wait("second", "After {{steps.first.output}}"))
    run = api.waiting()
    assert api.answer(run, "second", 1).status == 409
    assert api.answer(run, "first", "one", "?wait=60").json["waiting"]["prompt"] == "After one"
    assert api.listed("?status=waiting_for_input") == [run]
    ended = api.answer(run, "second", None, "?wait=60").json
    assert (ended["status"], ended["result"]) == ("completed", None)


def test_a_wait_whose_time_is_up_fails_its_run(relay_server):
    api = new_relay(relay_server, wait("ask", timeout_seconds=1))
    run = api.start()
    wait_until(lambda: api.get(run)["terminal"], "the wait to end")
    assert api.get(run)["error"].startswith("node 'ask' failed: no answer came by 20")
    assert api.answer(run, "ask", 1).status == 409
    assert (api.listed("?status=waiting_for_input"), api.listed("?status=failed")) == ([], [run])


def test_runs_are_found_by_status_id_and_key_and_deleted_with_their_key(relay_server, witness):
    code = witness.script("visit(get_input()['do']); assert get_input()['do'] != 'fail'; set_output(1)")
    api = new_relay(relay_server, script("only", code, allow_hosts=["127.0.0.1"]))
    other, key = api.as_user("user-b"), "bestellung/ä 1 " + secrets.token_hex(2)
    witness.holds = lambda visit: visit.name == "hold"
    first, failed, second = (api.start({"do": do}, key=key + do) for do in ("a", "fail", "b"))
    held, theirs = api.start({"do": "hold"}), other.start({"do": "a"}, key=key + "a")
    witness.wait_for("hold"), other.end(theirs), *map(api.end, (first, failed, second))

    assert api.listed("?status=completed") == [second, first]
    page = api.ok("GET", "/runs?status=completed&limit=2", headers=EVERYONE)
    assert [run["run_id"] for run in page["runs"]] == [theirs, second]
    assert api.listed(f"?status=completed&cursor={page['next_cursor']}", headers=EVERYONE) == [first]
    assert [api.listed(f"?status={status}") for status in ("failed", "workflow_running", "stopped")] == [
        [failed],
        [held],
        [],
    ]
    assert api.call("GET", "/runs?status=done").status == 400
    by_key = "?q=" + quote(key + "a", safe="")
    assert (api.listed(by_key), api.listed(by_key, headers=EVERYONE)) == ([first], [theirs, first])
    assert (api.listed(f"?q={failed}"), api.listed(f"?q={theirs}")) == ([failed], [])
    assert api.listed(f"?q={failed}&status=completed") == api.listed("?q=../x") == []

    assert [who.call("DELETE", f"/runs/{run}").status for who, run in ((other, first), (api, held))] == [404, 409]
    folder = relay_server.docs / api.get(first)["run_folder"]
    assert [api.call("DELETE", f"/runs/{first}").status for _ in range(2)] == [204, 404]
    assert api.call("GET", f"/runs/{first}").status == 404 and not folder.exists()
    assert api.listed(by_key) == [] and api.listed("?status=completed") == [second]
    assert api.start({"do": "other"}, key=key + "a") != first
