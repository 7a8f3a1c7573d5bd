"""The runs API: a three-script Relay from trigger to result, and reading runs as the store grows.

Two services, one with 1,000 stored runs and one with 100,000, are read in turns. Their runs are copies of a real one,
written into the store while the service is stopped.
"""

import random
import sqlite3
import time
from contextlib import ExitStack, closing

from bench import SMALL_STEP, baseline, interleave, medians, report
from support import Service
from support.relay_api import new_relay
from support.relays import script

NODES = ("one", "two", "three")
WARM_UP = 400
ROUNDS = 100
COPY_RUNS = """
WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
INSERT INTO runs (id, call_key, user_id, bytes, relay_id,
                  workspace, fingerprint, status, started_at, finished_at, docs, version, function, digest, input)
SELECT 'copy-' || n, n, 'user-' || (n % 10), 1, relay_id,
       workspace, fingerprint, status, started_at, finished_at, docs, version, function, digest, input
FROM copies, runs WHERE number = 1"""
COPY_ATTEMPTS = """
INSERT INTO attempts (run, node, number, started_at, finished_at, outcome, route, result)
SELECT runs.number, node, a.number, a.started_at, a.finished_at, outcome, route, result
FROM runs, attempts AS a WHERE a.run = 1 AND runs.number > 1 ORDER BY runs.number, a.rowid"""


def three_scripts(server):
    code = {f"code/{node}/main.py": SMALL_STEP for node in NODES}
    return new_relay(server, *(script(node, "") for node in NODES), files=code)


def trigger_to_result():
    with Service() as server, closing(server.connect()) as connection:
        relay = three_scripts(server)

        def run():
            assert relay.result(via=connection) == {"ok": True}

        interleave({"run": run}, 0, warm_up=WARM_UP)
        bare = baseline(server.root / "bare")
        # The pause keeps the service's preparation of its next workers out of B.
        times = medians({"B": bare, "run": run, "pause": lambda: time.sleep(0.03)}, ROUNDS)
    report("B, bare python3", times["B"])
    report("three scripts, from trigger to result", times["run"], times["B"], at_most=1.2)


def readings(stack, count):
    server = stack.enter_context(Service())
    relay = three_scripts(server)
    relay.result()
    server.stop()
    with closing(sqlite3.connect(server.state / "relays/runs.db")) as store, store:
        store.execute(COPY_RUNS, [count - 1])
        store.execute(COPY_ATTEMPTS)
    server.start()
    connection = stack.enter_context(closing(server.connect()))
    seeded = random.Random(1)

    def get(path, everyone="true"):
        return relay.as_user("user-3").ok("GET", path, headers={"X-All-Users": everyone}, via=connection)

    def listing(query="", everyone="true"):
        assert len(get("/runs" + query, everyone)["runs"]) == 50

    def opening():
        run = f"/runs/copy-{seeded.randrange(1, count)}"
        assert get(run)["result"] == {"ok": True} and len(get(run + "/trace")["attempts"]) == len(NODES)

    def finding(query, wanted):
        assert len(get("/runs" + query)["runs"]) == wanted

    return {
        ("list a status that none has", count): lambda: finding("?status=failed", 0),
        ("find by key", count): lambda: finding(f"?q={seeded.randrange(1, count)}", 1),
        ("list the newest", count): listing,
        ("list one user's", count): lambda: listing(everyone="false"),
        ("list an old page", count): lambda: listing(f"?cursor={seeded.randrange(100, count)}"),
        ("open a run", count): opening,
    }


def main():
    trigger_to_result()
    with ExitStack() as stack:
        actions = readings(stack, 1_000) | readings(stack, 100_000)
        times = medians(dict(sorted(actions.items())), ROUNDS, warm_up=100)
    for name in sorted({name for name, _ in times}):
        report(f"{name}, of 100,000 runs", times[name, 100_000], times[name, 1_000], of="1,000 runs", at_most=2)
