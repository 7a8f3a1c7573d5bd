"""What loading an artifact adds to a step, beside `cp -r`."""

import itertools
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench import SMALL_STEP, report, timed
from support import Service
from support.environments import put

ROUNDS = 13
WARM_UP = 7


def small_files(count):
    """Distinct files of 1 KiB, 100 to a folder."""
    return {f"box-{n // 100}/message-{n}.json": json.dumps({"n": n}).ljust(1024).encode() for n in range(count)}


def first_loads(service, count, step):
    """Returns a step that loads, each time, a version which has never been staged."""
    files = small_files(count - 1)
    for version in range(WARM_UP + ROUNDS):
        put(service, f"mail-{count}", files | {"version": str(version).encode()})
    versions = itertools.count(1)
    return lambda: step({"id": f"mail-{count}", "version": next(versions)})


def timed_alone(action):
    """The service removes old copies in the background, which must not slow whatever is timed next."""
    milliseconds = timed(action)
    time.sleep(0.02 + milliseconds / 1000)
    return milliseconds


def main():
    with Service() as service:
        connection, folder = service.connect(), service.workspace({"main.py": SMALL_STEP})

        def step(*artifacts):
            assert service.execute(folder, via=connection, artifacts=list(artifacts)).output == {"ok": True}

        source = service.root / "source"
        source.mkdir()
        subprocess.run(["tar", "-x"], input=put(service, "mail", small_files(500)), cwd=source, check=True)
        # The copies go to the file system that the loads go to, and their removal is not timed.
        load = Path(service.step("set_output(artifact_path('mail'))", artifacts=[{"id": "mail"}]).output)
        copies = (load.parent / f"copy-{number}" for number in itertools.count())
        first_500, first_5000 = first_loads(service, 500, step), first_loads(service, 5000, step)
        for _ in range(300):
            step({"id": "mail"})
        os.sync()
        actions = {
            "cp": lambda: subprocess.run(["cp", "-r", source, next(copies)], check=True),
            "step": step,
            "first": first_500,
            "repeated": lambda: step({"id": "mail"}),
            "5000": first_5000,
        }
        laps = [{name: timed_alone(action) for name, action in actions.items()} for _ in range(WARM_UP + ROUNDS)]
    median = {name: statistics.median(lap[name] for lap in laps[WARM_UP:]) for name in actions}
    added = {name: median[name] - median["step"] for name in median}
    report("a small step with no artifact", median["step"])
    report("cp -r of 500 files", median["cp"])
    report("added by a first load of 500 files", added["first"], median["cp"], of="cp", at_most=1.0)
    report("added by a repeated load", added["repeated"], median["cp"], of="cp", at_most=0.25)
    report("added by a first load of 5,000 files", added["5000"], added["first"], of="500", at_most=12)
