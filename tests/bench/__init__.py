"""What every benchmark shares. Each module of this package has a `main()` that prints figures through `report`.

The machine's speed drifts, so a figure is a ratio to a peer that is measured in turns with it.
"""

import os
import statistics
import subprocess
import time

from support import PYTHON, clean_env

# What a user does without Slotrun. It never uses the helper.
BASELINE_SCRIPT = """\
import json, os, tempfile

folder = os.environ["STEP_OUTPUT_DIR"]
descriptor, draft = tempfile.mkstemp(dir=folder)
with os.fdopen(descriptor, "w") as file:
    json.dump({"ok": True}, file)
    file.flush()
    os.fchmod(descriptor, 0o660)
    os.fsync(descriptor)
os.replace(draft, os.path.join(folder, "result.json"))
"""
SMALL_STEP = 'from agentworks_output import set_output\n\nset_output({"ok": True})\n'

missed = []


def baseline(folder, script=BASELINE_SCRIPT, prefix=(), python=PYTHON):
    """Returns B: a function that runs the baseline script once, unconfined, in `folder`."""
    os.makedirs(folder, exist_ok=True)
    (folder / "step.py").write_text(script)
    env = clean_env({"STEP_OUTPUT_DIR": str(folder)})
    return lambda: subprocess.run([*prefix, "sh", "-c", f"{python} step.py"], cwd=folder, env=env, check=True)


def timed(action):
    """In milliseconds."""
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def interleave(actions, rounds, warm_up=3):
    """Runs each named action once a round. Returns each one's times in milliseconds."""
    times = [{name: timed(action) for name, action in actions.items()} for _ in range(warm_up + rounds)]
    return {name: [lap[name] for lap in times[warm_up:]] for name in actions}


def medians(actions, rounds, warm_up=3):
    return {name: statistics.median(times) for name, times in interleave(actions, rounds, warm_up).items()}


def report(name, value, peer=None, *, unit="ms", of="B", at_most=None, at_least=None):
    """Prints a figure, its ratio to `peer`, and whether that ratio meets its target."""
    line = f"  {name:<52}{value:>10.2f} {unit:<4}"
    if peer is not None:
        ratio = value / peer
        line += f"{ratio:>9.3f} x {of}"
        if at_most is not None or at_least is not None:
            met = ratio <= at_most if at_most is not None else ratio >= at_least
            target = f"at most {at_most}" if at_most is not None else f"at least {at_least}"
            line += f"   target {target}: {'met' if met else 'MISSED'}"
            missed.extend([] if met else [name])
    print(line.rstrip(), flush=True)
