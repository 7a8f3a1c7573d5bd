"""A small step over HTTP, in a slot, from request to collected value."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import SMALL_STEP, baseline, interleave, report
from support import Service

WARM_UP_CALLS = 3000
ROUNDS = 200
CLIENTS = 4


def client(service, source=SMALL_STEP, engine="auto", user="user-a"):
    """Returns a function that runs one step on a connection and a folder of its own, and checks its value."""
    connection = service.connect()
    body = json.dumps(service.request(service.workspace({"main.py": source}), engine=engine)).encode()
    expected = f'"engine":"{"warm" if engine == "auto" else engine}","output":'.encode()

    def call():
        reply = service.call("POST", "/api/execute", body, via=connection, user=user)
        assert expected in reply.raw[:1000], reply.raw[:1000]

    return call


def rate(actions, seconds):
    """How many a second they manage together."""

    def repeat(action):
        count = 0
        while time.monotonic() < deadline:
            action()
            count += 1
        return count

    start = time.monotonic()
    deadline = start + seconds
    with ThreadPoolExecutor(len(actions)) as pool:
        return sum(pool.map(repeat, actions)) / (time.monotonic() - start)


def phase_medians(service, last):
    lines = [json.loads(line) for line in service.log.read_text().splitlines() if '"engine":"warm"' in line][-last:]
    return {phase: statistics.median(line["ms"][phase] for line in lines) for phase in lines[0]["ms"]}


def main():
    with Service() as service:
        clients = [client(service, user=f"user-{number}") for number in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda call: [call() for _ in range(WARM_UP_CALLS // CLIENTS)], clients))
        boxed = service.root / "boxed"
        bubblewrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--bind", boxed, boxed, "--proc", "/proc"]
        health = service.connect()
        actions = {
            "B": baseline(service.root / "bare"),
            "warm": clients[0],
            "bubblewrap": baseline(boxed, prefix=bubblewrap),
            "health": lambda: service.call("GET", "/health", via=health),
            "cold": client(service, engine="cold"),
        }
        times = interleave(actions, ROUNDS)
        median = {name: statistics.median(laps) for name, laps in times.items()}
        report("B, bare python3", median["B"])
        report("B under bubblewrap", median["bubblewrap"], median["B"])
        report("small step, cold", median["cold"], median["B"], at_most=1.0)
        report("small step, median", median["warm"], median["B"], at_most=0.15)
        report("small step, p95", statistics.quantiles(times["warm"], n=20)[-1], median["B"], at_most=0.30)
        report("an HTTP call that does nothing", median["health"], median["B"])
        for phase, milliseconds in phase_medians(service, ROUNDS).items():
            report(f"  phase {phase}", milliseconds)

        bare = [baseline(service.root / f"bare-{number}") for number in range(CLIENTS)]
        laps = [(rate(bare, 2), rate(clients, 2)) for _ in range(3)]
        bare_rate, our_rate = (statistics.median(column) for column in zip(*laps, strict=True))
        report(f"B, {CLIENTS} at once", bare_rate, unit="/s")
        report(f"small steps, {CLIENTS} clients", our_rate, bare_rate, unit="/s", at_least=5)
