"""1,000 different steps on the graalpy engine. Each looks for marks of the others, and leaves its own."""

import os
import subprocess
from pathlib import Path

from bench import report
from bench.graalpy import in_a_prepared_context, resident_mib, wait_until_idle
from support import Service

STEPS = 1000
WARM_UP_STEPS = 100
MARKING = """
import builtins, keyword, os, sys
holders = [builtins, keyword, os, sys, set_output]
found = [hasattr(holder, "mark") for holder in holders] + ["MARK" in os.environ, os.path.exists("/tmp/mark")]
for holder in holders:
    holder.mark = bytearray(100_000)
os.environ["MARK"] = "1"
open("/tmp/mark", "wb").write(os.mark)
set_output([{number}, any(found)])
"""


def live_heap_mib(pid):
    """The histogram is taken after a full collection."""
    wait_until_idle(pid)
    jcmd = Path(os.readlink(f"/proc/{pid}/exe")).with_name("jcmd")
    histogram = subprocess.run([jcmd, str(pid), "GC.class_histogram"], capture_output=True, check=True).stdout
    return int(histogram.split()[-1]) / 2**20


def main():
    with Service("--allow-graalpy") as service:

        def heap_after(count):
            for number in range(count):
                assert service.step(MARKING.format(number=number), engine="graalpy").output == [number, False]
            # Truffle drops a dead script's code only when it next compiles one, after a collection.
            live_heap_mib(service.process.pid)
            service.step("pass", engine="graalpy")
            return live_heap_mib(service.process.pid)

        before, after = heap_after(WARM_UP_STEPS), heap_after(STEPS)
        report(f"live heap after {WARM_UP_STEPS} steps", before, unit="MiB")
        report(f"after {STEPS} more, none of which saw another", after, before, unit="MiB", of="that", at_most=1.05)
        report("the service, resident", resident_mib(service.process.pid), unit="MiB")
        in_a_prepared_context(service, WARM_UP_STEPS + STEPS)
