"""Loops, waits, ticks and callbacks under seeded kills, on both drivers."""

import json
import random
import re
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from support import Service, require_root, slotrun, soak_size, wait_until
from support.cluster import Cluster
from support.receiver import receiver
from support.relay_api import RelayApi, new_relay
from support.relays import script, wait, write_relay

pytestmark = [pytest.mark.slow, pytest.mark.soak]
ITEMS, KILLS = soak_size(30, 1500), soak_size(2, 16)
MINUTE = timedelta(minutes=1)


@pytest.fixture(params=["embedded", "temporal"])
def site(request, folder):
    """A service and `processes`, which are all that can be killed."""
    require_root()
    flags, env = ["--max-runs", 8, *receiver().flags], receiver().env
    with ExitStack() as stack:
        if request.param == "embedded":
            service = stack.enter_context(Service(*flags, env=env))
            service.processes, service.store = [service], None
        else:
            cluster = stack.enter_context(Cluster(request.getfixturevalue("temporal").address, f"file://{folder}"))
            worker = cluster.worker(wait=False)
            service = cluster.serve("--worker-timeout", 4, *flags, env=env)
            service.processes, service.store = [service, worker.ready()], folder
        yield service


def publish_in_the_past(service, name, minutes, **options):
    """As if the service had been down since."""
    relay = write_relay(service.docs / "Workflow" / name, script("only", "set_output(get_input())"), **options)
    store = ["--store", f"file://{service.store}"] if service.store else []
    done = slotrun("relay", "publish", relay, *store, state=service.state)
    assert done.returncode == 0, done.stderr
    then = datetime.now(UTC) - minutes * MINUTE
    records = (
        service.store.glob("releases/*/*")
        if service.store
        else service.docs.glob("Workflow/.relay_releases/*/v1/release.json")
    )
    for path in records:
        record = json.loads(path.read_text())
        if "Workflow/" + name in record.values():
            record |= (
                {"publishedAt": int(then.timestamp() * 1000)} if service.store else {"published_at": then.isoformat()}
            )
            path.write_text(json.dumps(record))
    return then


def test_no_finished_item_repeats_and_no_answer_tick_or_callback_is_lost(site, witness, request):
    chance, name = random.Random(7), re.sub(r"\W", "", request.node.name)
    each = script(
        "each",
        witness.script("visit(get_item()); set_output(get_item() * 2)"),
        for_each="{{input.rows}}",
        allow_hosts=["127.0.0.1"],
    )
    loop, approval = new_relay(site, each), new_relay(site, wait("ask"))
    # More than --max-runs, which they do not count against.
    waiting = [approval.waiting(callback_url=receiver().url(f"{name}-{n}", 503)) for n in range(max(9, KILLS))]
    witness.holds = lambda _: len(witness.visits) > limit
    limit = 0
    run = loop.start({"rows": list(range(ITEMS))})
    clock = {
        "id": "tick",
        "cron_expression": "* * * * *",
        "timezone": "Asia/Kathmandu",
        "trigger_payload": {"n": 2**70},
    }
    published, finished = None, {}

    for kill in range(KILLS):
        limit = len(witness.visits) + chance.randint(9, ITEMS // KILLS - 3)
        for visit in list(witness.visits):
            visit.released.set()
        wait_until(lambda: len(witness.visits) > limit - chance.randint(0, 3), "more items", 180)  # noqa: B023
        for cursor in range(0, ITEMS, 1000):
            for item in loop.ok("GET", f"/runs/{run}/steps/each/items?limit=1000&cursor={cursor}")["items"]:
                if item["status"] == "completed":
                    finished.setdefault(item["index"], len(witness.named(item["index"])))
        assert approval.answer(waiting[kill], "ask", kill).status == 202
        time.sleep(chance.random() / 20)
        victim = site.processes[kill % len(site.processes)]
        victim.kill()
        published = published or publish_in_the_past(site, "clock", 2, schedules=[clock | {"run_as": "user-a"}])
        victim.start()

    witness.release_all()
    assert loop.end(run)["result"] == [n * 2 for n in range(ITEMS)]
    assert finished and {item: len(witness.named(item)) for item in finished} == finished
    for n in range(KILLS):
        assert approval.end(waiting[n])["result"] == n
        assert [posted["result"] for _, posted in receiver().wait_for(f"{name}-{n}", 2)][:2] == [n, n]
    assert approval.listed("?status=waiting_for_input") == waiting[KILLS:][::-1]

    ticks = RelayApi(site, "clock")
    first = published.replace(second=0, microsecond=0) + MINUTE

    def keys():
        return sorted(run["idempotency_key"] for run in ticks.ok("GET", "/runs?limit=200")["runs"])

    def expected():
        count = int((datetime.now(UTC) - first) / MINUTE) + 1
        return [f"schedule:tick:{first + n * MINUTE:%Y-%m-%dT%H:%M:00Z}" for n in range(count)]

    wait_until(lambda: keys() == expected(), "one run for each tick", 120)
    oldest = ticks.end(ticks.listed()[-1])
    assert (oldest["result"], oldest["function"]) == ({"n": 2**70}, "schedule:tick")
    assert datetime.fromisoformat(ticks.ok("GET", "/schedules")["schedules"][0]["next_at"]) > first + MINUTE

    assert ticks.call("DELETE", f"/runs/{oldest['run_id']}").status == 204
    site.kill()
    publish_in_the_past(site, "later-clock", 1, schedules=[clock])
    site.start()
    wait_until(RelayApi(site, "later-clock", "default").listed, "the service to look at its schedules")
    assert oldest["idempotency_key"] not in keys(), "a tick whose run was deleted starts no other"
