"""Mixed steps from many clients, under seeded kills of steps, launcher and service: `bin/soak`."""

import argparse
import http.client
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from support import HELPER_IMPORT, Service, wait_until
from support.hosts import cgroups_of, descendants, is_alive, process_tree, run_area, scratch_in

USERS = 8
MAX_MEMORY_MIB = 400
PRELUDE = HELPER_IMPORT + "import os, time\nvalue = [os.environ['VAR_ID']] * int(os.environ['VAR_SIZE'])\n"
# Each kind of step: how often it comes, its code, its exit code, and whether it has a value.
KINDS = {
    "small": (60, "set_output(value)", 0, True),
    "twice": (6, "set_output('draft'); set_output(value)", 0, True),
    "silent": (8, "pass", 0, False),
    "in_place": (6, "import json; json.dump(value, open('result.json', 'w'))", 0, True),
    "fails": (5, "set_output(value); raise SystemExit(3)", 3, True),
    "dies_writing": (5, "os.fsync = lambda _: os.kill(os.getpid(), 9); set_output(value)", 137, False),
    "chatty": (4, "print('x' * 200_000); set_output(value)", 0, True),
    "orphan": (1, "os.fork() or time.sleep(99); set_output(value)", 0, True),
    "closed": (2, "os.mkdir('/tmp/closed', 0); set_output(value)", 0, True),
    "hog": (1, "blocks = [b'm' * (8 << 20) for _ in range(9)]", 137, False),
    "slow": (2, "time.sleep(0.2); set_output(value)", 0, True),
}


class Soak:
    def __init__(self, service, seed):
        self.service, self.seed = service, seed
        self.counts, self.lock = Counter(), threading.Lock()
        self.seen_processes, self.seen_cgroups, self.areas = set(), set(), set()
        self.killing = False
        self.guardian = None
        self.peak_memory = 0

    def count(self, what):
        with self.lock:
            self.counts[what] += 1

    def client(self, number, steps):
        chance = random.Random(f"{self.seed}/{number}/{self.counts['steps']}")
        folder = self.service.workspace({f"{kind}.py": PRELUDE + spec[1] for kind, spec in KINDS.items()})
        for index in range(steps):
            [kind] = chance.choices(list(KINDS), [spec[0] for spec in KINDS.values()])
            size, name = chance.choice([1] * 20 + [5000]), f"{number}-{index}-{chance.random()}"
            options = {
                "user": f"user-{number % USERS}",
                "env": {"VAR_ID": name, "VAR_SIZE": str(size)},
                "engine": "cold" if chance.random() < 0.05 else "auto",
                "guard": {"deny_network": chance.random() < 0.5},
                "limits": {"memory_mb": 32} if kind == "hog" else None,
            }
            self.check(kind, [name] * size, self.send(folder, f"python3 {kind}.py", options))
            self.count("steps")

    def send(self, folder, command, options):
        for _ in range(2000):
            try:
                reply = self.service.execute(folder, command, **options)
                if reply.status == 200:
                    return reply.data
                # It died under the command, or was killed again while it started.
                assert self.killing and reply.status == 500 and "the launcher" in reply.json["error"], reply.raw
                self.count("lost with the launcher")
            except (OSError, http.client.HTTPException):
                assert self.killing
            time.sleep(0.1)
        raise AssertionError("the service never came back")

    def check(self, kind, value, data):
        _, _, code, has_value = KINDS[kind]
        if self.killing and data["exit_code"] == 137 != code:
            self.count("steps that were killed")
            assert data.get("output", value) in (value, "draft"), (kind, data)
        else:
            assert (data["exit_code"], data.get("output")) == (code, value if has_value else None), (kind, data)

    def run(self, clients, steps, kills=()):
        """`kills` are spread evenly over the steps."""
        chance, start = random.Random(self.seed), self.counts["steps"]
        self.killing, due = bool(kills), list(kills)
        with ThreadPoolExecutor(clients) as pool:
            running = [pool.submit(self.client, number, steps // clients) for number in range(clients)]
            while not all(client.done() for client in running):
                self.observe()
                if due and (self.counts["steps"] - start) / steps > 1 - len(due) / (len(kills) + 1):
                    self.kill(due.pop(), chance)
                time.sleep(0.25)
        for client in running:
            client.result()

    def launcher(self):
        """Its guardian, supervisor, zygotes and inits; then every worker and what it started."""
        tree = process_tree()
        own = list(tree[self.service.process.pid])
        for _ in range(2):
            own += [child for parent in own for child in tree[parent] if child not in own]
        return own, [pid for pid in descendants(self.service.process.pid, tree) if pid not in own]

    def kill(self, target, chance):
        self.count(f"kills of a {target}")
        if target == "service":
            self.service.kill()
            self.service.start()
            self.areas.add(run_area(self.service))
            return
        own, workers = self.launcher()
        with suppress(ProcessLookupError, IndexError):
            os.kill(chance.choice(own[:2] if target == "launcher" else workers), signal.SIGKILL)

    def observe(self):
        own, workers = self.launcher()
        self.seen_processes.update(map(birth, own + workers))
        if own[:1] != self.guardian and (found := cgroups_of(workers[:2])):
            self.guardian = own[:1]
            self.seen_cgroups.update(found)
        self.peak_memory = max(self.peak_memory, memory_mib([self.service.process.pid, *own[:3]]))

    def at_rest(self):
        time.sleep(1)
        own, workers = self.launcher()
        pids = [self.service.process.pid, *own[:3]]
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids), memory_mib([*pids, *workers])


def memory_mib(pids):
    total = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return total / 1024


def soak(steps, clients, seed, kills):
    """Half of the steps run under kills. The other half run on one service, where a leak would add up."""
    with Service() as service:
        test = Soak(service, seed)
        test.areas.add(run_area(service))
        test.run(clients, steps // 2, (["step"] * 4 + ["launcher", "service"]) * kills)
        test.run(clients, steps // 4)
        before = test.at_rest()
        test.run(clients, steps // 4)
        after = test.at_rest()
        assert scratch_in(run_area(service)) == []
        assert service.stop() == 0
        wait_until(
            lambda: not any(is_alive(seen[0]) and birth(seen[0]) == seen for seen in test.seen_processes),
            "every process to end",
        )
        assert [path for path in (*test.seen_cgroups, *test.areas) if path.exists()] == []
        assert str(service.root) not in Path("/proc/self/mounts").read_text()
    print(", ".join(f"{count} {what}" for what, count in test.counts.items()))
    print(f"descriptors {before[0]}, then {after[0]}; memory {before[1]:.0f} MiB, then {after[1]:.0f} MiB")
    print(f"the service with its launcher peaked at {test.peak_memory:.0f} MiB")
    # The pools of waiting workers and idle cgroups may end at different sizes.
    assert after[0] <= before[0] + 60 and after[1] <= before[1] + 40 and test.peak_memory < MAX_MEMORY_MIB
    return test.counts


def birth(pid):
    """With its start time, because the number may be given to another process."""
    with suppress(OSError):
        return pid, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    return pid, None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="bin/soak", description=__doc__)
    for flag, default in {"--steps": 20_000, "--clients": 32, "--seed": 1, "--kills": 8}.items():
        parser.add_argument(flag, type=int, default=default, help="default: %(default)s")
    os.umask(0o022)
    soak(**vars(parser.parse_args()))
    print("no value was wrong, and nothing was left")
