"""E2B sandboxes, through the pinned Python client: start, builds, memory, large files, pause, snapshots and code."""

import hashlib
import io
import os
import re
import threading
import time
from pathlib import Path

from bench import baseline, medians, report, timed
from support.e2b import E2bService, processes_of

IDLE_SANDBOXES = 100
GIB = 1 << 30


def kib(path, key):
    return int(re.search(rf"^{key}:\s+(\d+)", Path(path).read_text(), re.M)[1])


def build_times(e2b):
    """Leaves the template `large`."""
    template = e2b.Template().from_base_image().set_envs({"SIZE": "1M"}).set_workdir("/data")
    for part in range(4):
        template = template.run_cmd(f"for n in $(seq 250); do head -c $SIZE /dev/urandom > {part}-$n; done")
    first = timed(lambda: e2b.Template.build(template, "large"))
    again = medians({"again": lambda: e2b.Template.build(template, "large")}, rounds=5, warm_up=0)["again"]
    report("a build of 1 GB in six steps", first)
    report("  again, unchanged", again, first, of="the first", at_most=0.05)


def start_times(e2b, b):
    made = []

    def start(template=None, **options):
        made.append(e2b.Sandbox.create(template, **options))
        assert made[-1].commands.run("echo hi").stdout == "hi\n"

    def settle():
        while made:
            made.pop().kill()
        time.sleep(0.1)

    with e2b.Sandbox.create() as source:
        source.commands.run("for n in $(seq 100); do head -c 1M /dev/urandom > $n; done")
        snapshot = source.create_snapshot().snapshot_id
    build_times(e2b)
    starts = {
        "empty": start,
        "offline": lambda: start(allow_internet_access=False),
        "snapshot": lambda: start(snapshot),
        "built": lambda: start("large"),
    }
    actions = {"B": b}
    for name, action in starts.items():
        actions |= {name: action, f"after {name}": settle}
    times = medians(actions, rounds=15, warm_up=5)
    report("B", times["B"])
    report("create to the first command's result", times["empty"], times["B"], at_most=0.8)
    report("  with no internet access", times["offline"], times["B"])
    report("  from a 100 MB snapshot", times["snapshot"], times["empty"], of="empty", at_most=1.5)
    report("  from a built 1 GB template", times["built"], times["empty"], of="empty", at_most=1.1)


def live_times(server, b):
    from e2b_code_interpreter import Sandbox

    class OverPlainHttp(Sandbox):
        """The pinned client would look its TLS host up in DNS, which a benchmark has no business asking."""

        _jupyter_url = server.client_env["E2B_SANDBOX_URL"]

    def add():
        assert sandbox.run_code("1+1").text == "2"

    with OverPlainHttp.create() as sandbox:
        times = medians({"B": b, "code": add, "pause": lambda: (sandbox.pause(), sandbox.connect())}, 40, warm_up=20)
    report('run_code("1+1") in a live context', times["code"], times["B"], at_most=0.5)
    report("pause plus resume", times["pause"], times["B"], at_most=0.5)


def idle_memory(server, e2b):
    def kernel_kib():
        return sum(kib("/proc/meminfo", key) for key in ("SUnreclaim", "KernelStack", "PageTables", "Percpu"))

    before = kernel_kib() + kib(f"/proc/{server.process.pid}/status", "VmRSS")
    sandboxes = [e2b.Sandbox.create() for _ in range(IDLE_SANDBOXES)]
    for sandbox in sandboxes:
        sandbox.commands.run("true")
    own = sum(kib(f"/proc/{pid}/smaps_rollup", "Pss") for one in sandboxes for pid in processes_of(one.sandbox_id))
    shared = max(0, kernel_kib() + kib(f"/proc/{server.process.pid}/status", "VmRSS") - before)
    each = (own + shared) / 1024 / IDLE_SANDBOXES
    report(f"each of {IDLE_SANDBOXES} idle sandboxes", each, 10, unit="MiB", of="10 MiB", at_most=1)
    report("  of that, in the kernel and the service", shared / 1024 / IDLE_SANDBOXES, unit="MiB")
    server.kill_sandboxes()


class Repeated(io.RawIOBase):
    """A GiB that takes no memory."""

    def __init__(self):
        self.block, self.left, self.digest = os.urandom(1 << 16), GIB, hashlib.sha1()

    def readable(self):
        return True

    def read(self, size=-1):
        chunk = self.block[: min(size, self.left)]
        self.left -= len(chunk)
        self.digest.update(chunk)
        return chunk


def large_file(server, e2b):
    with e2b.Sandbox.create() as sandbox:
        pids = [server.process.pid, *processes_of(sandbox.sandbox_id)]
        samples, done = [], threading.Event()

        def sample():
            while not done.wait(0.05 if samples else 0):
                samples.append(sum(kib(f"/proc/{pid}/status", "RssAnon") for pid in pids) / 1024)

        threading.Thread(target=sample, daemon=True).start()
        source, copy, start = Repeated(), hashlib.sha1(), time.monotonic()
        sandbox.files.write("big", source, request_timeout=600)
        middle = time.monotonic()
        for chunk in sandbox.files.read("big", format="stream"):
            copy.update(chunk)
        done.set()
    assert copy.digest() == source.digest.digest()
    report("1 GiB up", middle - start, unit="s")
    report("1 GiB down", time.monotonic() - middle, unit="s")
    growth = max(samples) - samples[0]
    report("  most memory added, service and sandbox", growth, 1024, unit="MiB", of="the file", at_most=0.05)


def main():
    with E2bService(interpreter=True) as server:
        e2b, b = server.client(), baseline(server.root / "baseline")
        idle_memory(server, e2b)
        start_times(e2b, b)
        live_times(server, b)
        large_file(server, e2b)
