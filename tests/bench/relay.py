"""A chain of 40 small script nodes through `relay run`, durable state included.

A node's cost is what the chain takes beyond a Relay of one node, over the 39 further nodes. That leaves out only what
a command pays once, such as starting the JVM, which is reported beside it.
"""

import shutil
import statistics

from bench import SMALL_STEP, baseline, interleave, report
from support import PYTHON, new_folder, slotrun
from support.relays import script, write_relay

NODES = 40
ROUNDS = 7
BASELINES_A_ROUND = 5


def chain(root, length):
    ids = [f"n{number}" for number in range(length)]
    code = {f"code/{node}/main.py": SMALL_STEP for node in ids}
    folder = write_relay(root / f"chain-{length}", *(script(node, "") for node in ids), files=code)

    def run():
        done = slotrun("relay", "run", folder, "--python", PYTHON, state=root / "state")
        assert done.stdout == '{"ok":true}\n' and done.stderr.count(" done ") == length, done.stderr

    return run


def main():
    root = new_folder()
    try:
        bare = {number: baseline(root / "bare") for number in range(BASELINES_A_ROUND)}
        times = interleave({**bare, "one": chain(root, 1), "all": chain(root, NODES)}, ROUNDS, warm_up=1)
    finally:
        shutil.rmtree(root)
    b = statistics.median(lap for number in bare for lap in times[number])
    one, whole = statistics.median(times["one"]), statistics.median(times["all"])
    report("B, bare python3", b)
    report("relay run, 1 node, start-up included", one, b)
    report(f"relay run, {NODES} nodes, start-up included", whole, b)
    report("a node", (whole - one) / (NODES - 1), b, at_most=0.25)
