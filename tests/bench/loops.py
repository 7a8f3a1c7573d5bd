"""Loops of small items on a service that has just started, and a crowd of waiting runs on a small heap.

B's rate is that of bare python3 with as many at once as the loop has. The waiting runs are copies of real ones, written
into the store while the service is stopped.
"""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from bench import SMALL_STEP, baseline, medians, report, timed
from support import Service
from support.relay_api import new_relay
from support.relays import script, wait

AT_ONCE = 8
WAITING = 100_000
COPY_RUNS = """
WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
INSERT INTO runs (id, call_key, user_id, folder, relay_id, workspace, fingerprint, status, started_at, docs, version,
                  function, digest, input, wake_at, input_bytes)
SELECT 'copy-' || n, n, 'user-a', folder || '-' || n, relay_id, workspace, fingerprint, status, started_at, docs,
       version, function, digest, input, wake_at, input_bytes
FROM copies, runs WHERE number = 1"""
COPY_ATTEMPTS = """
INSERT INTO attempts (run, node, number, started_at, counted, prompt, asks_until)
SELECT runs.number, node, a.number, a.started_at, counted, prompt, asks_until
FROM runs, attempts AS a WHERE a.run = 1 AND runs.number > 1"""


def millis_for(items):
    with Service() as server:
        each = script("each", "", for_each="{{input.rows}}")
        relay = new_relay(server, each, files={"code/each/main.py": SMALL_STEP})

        def run():
            assert relay.result({"rows": list(range(items))}) == [{"ok": True}] * items

        return timed(run)


def bare_rate():
    with Service() as server, ThreadPoolExecutor(AT_ONCE) as callers:
        runs = [baseline(server.root / f"bare-{number}") for number in range(AT_ONCE)]
        return 40_000 * AT_ONCE / timed(lambda: list(callers.map(lambda run: [run() for _ in range(40)], runs)))


def crowd_of_waiting_runs(count):
    server = Service(env={"SLOTRUN_JAVA_OPTS": "-Xmx512m"})
    relay = new_relay(server, wait("ask", timeout_seconds=86_400))
    relay.waiting()
    server.stop()
    with closing(sqlite3.connect(server.state / "relays/runs.db")) as store, store:
        store.execute(COPY_RUNS, [count - 1])
        store.execute(COPY_ATTEMPTS)
    server.start()

    def ask_and_answer():
        assert relay.answer(relay.waiting(), "ask", 1, "?wait=60").json["result"] == 1
        assert len(relay.listed("?status=waiting_for_input")) == 50

    return server, ask_and_answer


def main():
    b, few, many = bare_rate(), millis_for(1_000), millis_for(10_000)
    report(f"B, {AT_ONCE} at once", b, unit="/s")
    report("a loop of 10,000 small items", 10_000_000 / many, b, unit="/s", at_least=4)
    report("10,000 items", many, few, of="1,000 items", at_most=11)
    (small, among_few), (large, among_many) = crowd_of_waiting_runs(1_000), crowd_of_waiting_runs(WAITING)
    with small, large:
        times = medians({"few": among_few, "many": among_many}, 100, warm_up=20)
        assert large.call("GET", "/health").status == 200
    report("ask, answer and list; 100,000 wait on 512 MiB", times["many"], times["few"], of="1,000 waiting", at_most=2)
