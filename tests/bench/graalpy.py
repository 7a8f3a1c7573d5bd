"""A small step on the graalpy engine: over HTTP in a prepared context, back to back, and from the command line."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from bench import SMALL_STEP, baseline, medians, report, timed
from bench.step import client, rate
from support import SLOTRUN, Service, clean_env

WARM_UP_STEPS = 150
ROUNDS = 30


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def wait_until_idle(pid):
    """Once the service uses no processor, its next context is prepared."""
    before = None
    while before != (before := cpu_ticks(pid)):
        time.sleep(0.05)


def in_a_prepared_context(service, age):
    step, bare = client(service, engine="graalpy"), baseline(service.root / "bare")
    laps = []
    for _ in range(ROUNDS):
        wait_until_idle(service.process.pid)
        laps.append((timed(bare), timed(step)))
    b, prepared = (statistics.median(column) for column in zip(*laps, strict=True))
    report("B, bare python3", b)
    report(f"small step, prepared context, after {age} steps", prepared, b, at_most=0.3)
    lines = [json.loads(line) for line in service.log.read_text().splitlines() if '"engine":"graalpy"' in line]
    report("  of which in the context", statistics.median(line["ms"]["run"] for line in lines[-ROUNDS:]), b)


def over_http(service):
    step = client(service, engine="graalpy")
    for _ in range(WARM_UP_STEPS):
        step()
    in_a_prepared_context(service, WARM_UP_STEPS)
    for count in (1, 2):
        steps = [client(service, engine="graalpy") for _ in range(count)]
        bares = [baseline(service.root / f"bare-{number}") for number in range(count)]
        report(f"small steps back to back, {count} at once", rate(steps, 3), rate(bares, 1), unit="/s")
    report("the service, resident", resident_mib(service.process.pid), unit="MiB")


def from_the_command_line(folder):
    folder.mkdir()
    (folder / "main.py").write_text(SMALL_STEP)
    command = [SLOTRUN, "run", folder / "main.py", "--engine", "graalpy", "--state-dir", folder.parent / "state"]

    def run():
        assert subprocess.run(command, env=clean_env(), capture_output=True).stdout == b'{"ok":true}\n'

    median = medians({"B": baseline(folder.parent / "bare"), "run": run}, rounds=5, warm_up=1)
    report("slotrun run --engine graalpy, start to exit", median["run"], median["B"], at_most=80)


def main():
    with Service("--allow-graalpy") as service:
        over_http(service)
        service.stop()
        from_the_command_line(service.root / "step")
