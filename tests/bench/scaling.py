"""Relays on Temporal: what a node costs beside the embedded driver, and what a second worker adds.

A node's cost is what a chain takes beyond a Relay of one node, over the further nodes. Processor time is counted for
each program with everything that it started, while several chains run at once. Both servers run on this machine.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import SMALL_STEP, medians, report, timed
from support import Service
from support.cluster import S3, Cluster, Temporal
from support.hosts import descendants
from support.relay_api import new_relay
from support.relays import script

NODES = 11
CHAINS_AT_ONCE, WARMING_CHAINS, COUNTED_CHAINS = 8, 32, 16
CAPACITY, WAITING_RUNS, WAIT_SECONDS = 2, 8, 4


def chain(service, length):
    ids = [f"n{number}" for number in range(length)]
    api = new_relay(service, *(script(node, "") for node in ids), files={f"code/{n}/main.py": SMALL_STEP for n in ids})

    def run(*_):
        assert api.result() == {"ok": True}

    return run


def at_once(run, count):
    with ThreadPoolExecutor(CHAINS_AT_ONCE) as callers:
        list(callers.map(run, range(count)))


def processor_ms(process):
    ticks = 0
    for pid in (process.pid, *descendants(process.pid)):
        try:
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        except OSError:
            continue
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def node_cost(embedded, service, programs):
    drivers = {"embedded": embedded, "Temporal": service}
    runs = {(name, length): chain(server, length) for name, server in drivers.items() for length in (1, NODES)}
    for name in drivers:
        at_once(runs[name, NODES], WARMING_CHAINS)
    times = medians(runs, rounds=5, warm_up=1)
    cost = {name: (times[name, NODES] - times[name, 1]) / (NODES - 1) for name in drivers}
    report("a node, embedded", cost["embedded"])
    report("a node, on Temporal and S3", cost["Temporal"], cost["embedded"], of="embedded")
    report("a run of one node, embedded", times["embedded", 1])
    report("a run of one node, on Temporal and S3", times["Temporal", 1], times["embedded", 1], of="embedded")

    before = {name: processor_ms(program.process) for name, program in programs.items()}
    seconds = timed(lambda: at_once(runs["Temporal", NODES], COUNTED_CHAINS)) / 1000
    report("nodes a second, everything on this machine", COUNTED_CHAINS * NODES / seconds, unit="/s")
    for name, program in programs.items():
        report(
            f"processor time a node: {name}", (processor_ms(program.process) - before[name]) / COUNTED_CHAINS / NODES
        )


def second_worker(cluster, service):
    api = new_relay(service, script("wait", "time.sleep(get_input()['seconds']); set_output(1)"))

    def add_worker_and_time():
        cluster.worker("--max-concurrent", CAPACITY)
        for run in [api.start({"seconds": 0.2}) for _ in range(WAITING_RUNS)]:
            assert api.end(run)["result"] == 1
        start = time.perf_counter()
        for run in [api.start({"seconds": WAIT_SECONDS}) for _ in range(WAITING_RUNS)]:
            assert api.end(run)["result"] == 1
        return WAITING_RUNS / (time.perf_counter() - start)

    one, two = add_worker_and_time(), add_worker_and_time()
    report(f"waiting runs, one worker of capacity {CAPACITY}", one, unit="/s")
    report("waiting runs, two such workers", two, one, unit="/s", of="one", at_least=1.8)


def main():
    with (
        Temporal() as temporal,
        S3() as s3,
        Cluster(temporal.start().address, s3.start().new_url(), s3.env) as cluster,
    ):
        service = cluster.serve()
        with Service() as embedded:
            worker = cluster.worker()
            node_cost(embedded, service, {"worker": worker, "Temporal": temporal, "store": s3, "serve": service})
            worker.stop()
        second_worker(cluster, service)
