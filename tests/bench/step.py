"""A small step over HTTP, in a slot, from request to collected value, on a service that has answered 300."""

import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench import SMALL_STEP, baseline, interleave, report
from support import PYTHON, ROOT, Service, clean_env

WARM_UP_CALLS = 300
ROUNDS = 100
CLIENTS = 4
# The least that a fresh process for each step can cost: no HTTP, confinement, staging, logs or collection.
FORKING_LOOP = f"""\
import agentworks_output, gc, os
gc.freeze()
while os.read(0, 1):
    if os.fork() == 0:
        exec({SMALL_STEP!r}, {{}})
        os._exit(0)
    os.write(1, b"%d" % bool(os.wait()[1]))
"""


def client(service, source=SMALL_STEP, engine="auto", user="user-a"):
    """Returns a function that runs one step on a connection and a folder of its own, and checks its value."""
    connection = service.connect()
    body = json.dumps(service.request(service.workspace({"main.py": source}), engine=engine)).encode()
    expected = f'"engine":"{"warm" if engine == "auto" else engine}"'.encode()

    def call():
        reply = service.call("POST", "/api/execute", body, via=connection, user=user)
        assert expected in reply.raw[:1000] and b'"output":' in reply.raw[:2000], reply.raw[:1000]

    return call


@contextmanager
def bare_fork(folder):
    """Gives a function that runs the small step once, in an unconfined fork of a loaded interpreter."""
    folder.mkdir()
    env = clean_env({"STEP_OUTPUT_DIR": str(folder), "PYTHONPATH": f"{ROOT}/build/slotrun/lib/python"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([PYTHON, "-c", FORKING_LOOP], env=env, **pipes) as loop:

        def call():
            loop.stdin.write(b"+")
            assert loop.stdout.read(1) == b"0"

        yield call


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


def processor_milliseconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def peers(service, warm, fork):
    boxed = service.root / "boxed"
    bubblewrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--bind", boxed, boxed, "--proc", "/proc"]
    health = service.connect()
    return {
        "B": baseline(service.root / "bare"),
        "warm": warm,
        "bubblewrap": baseline(boxed, prefix=bubblewrap),
        "health": lambda: service.call("GET", "/health", via=health),
        "cold": client(service, engine="cold"),
        "fork": fork,
    }


def report_times(service, actions):
    times = interleave(actions, ROUNDS)
    median = {name: statistics.median(laps) for name, laps in times.items()}
    report("B, bare python3", median["B"])
    report("B under bubblewrap", median["bubblewrap"], median["B"])
    report("small step, cold", median["cold"], median["B"], at_most=1.0)
    report("small step, median", median["warm"], median["B"], at_most=0.15)
    report("small step, p95", statistics.quantiles(times["warm"], n=20)[-1], median["B"], at_most=0.30)
    report("floor: an HTTP call that does nothing", median["health"], median["B"])
    report("floor: the step in a bare fork", median["fork"], median["B"])
    for phase, milliseconds in phase_medians(service, ROUNDS).items():
        report(f"  phase {phase}", milliseconds)


def report_rates(service, clients, forks):
    bare = [baseline(service.root / f"bare-{number}") for number in range(CLIENTS)]
    used_before, laps, seconds = processor_milliseconds(service.process.pid), 5, 2
    columns = list(
        zip(*[[rate(actions, seconds) for actions in (bare, clients, forks)] for _ in range(laps)], strict=True)
    )
    in_service = (processor_milliseconds(service.process.pid) - used_before) / (sum(columns[1]) * seconds)
    bare_rate, our_rate, fork_rate = map(statistics.median, columns)
    report(f"B, {CLIENTS} at once", bare_rate, unit="/s")
    report(f"small steps, {CLIENTS} clients", our_rate, bare_rate, unit="/s", at_least=5)
    report(f"floor: bare forks, {CLIENTS} at once", fork_rate, bare_rate, unit="/s")
    report("  all cores' time for each step", os.cpu_count() * 1000 / our_rate)
    report("  of that, in the service", in_service)


def main():
    with Service("--python", PYTHON) as service, ExitStack() as loops:
        clients = [client(service, user=f"user-{number}") for number in range(CLIENTS)]
        forks = [loops.enter_context(bare_fork(service.root / f"fork-{number}")) for number in range(CLIENTS)]
        actions = peers(service, clients[0], forks[0])
        for number in range(WARM_UP_CALLS):
            clients[number % CLIENTS]()
        report_times(service, actions)
        report_rates(service, clients, forks)
