import argparse
import ctypes
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

import soak
from support import Service, new_folder, wait_until
from support.bases import metric

from .honest import Honest
from .hostile import Hostile
from .kills import Kills
from .limits import all_at_once
from .watch import Watch

MAX_USERS = 8
HEAP_MIB = 512
# Room for each user's plain base and one more, but not for every script's own.
WARM_MIB_A_USER, WARM_MIB_MORE = 24, 24
USUAL_MEMORY_MIB = 400
SPARE_DESCRIPTORS = 40  # idle connections to the launcher and the store come and go
NEW_MOUNT_NAMESPACE = 0x20000


class Soak:
    def __init__(self, service, clients, users, seed, warm_memory):
        self.service, self.clients, self.seed = service, clients, seed
        self.honest = Honest(service, users)
        self.watch = Watch(service, warm_memory)
        self.done = threading.Event()

    @contextmanager
    def load(self, name, steps):
        """The honest users work during the block, and for at least this many steps. It can ask how far they are."""
        start, began = self.honest.counts["steps"], time.monotonic()
        self.done.clear()
        with ThreadPoolExecutor(self.clients) as pool:
            clients = [pool.submit(self.client, number, f"{self.seed}/{name}") for number in range(self.clients)]

            def reached(part):
                self.watch.look()
                assert not self.done.is_set(), "an honest client failed"
                return self.honest.counts["steps"] >= start + part * steps

            try:
                yield reached
                wait_until(lambda: reached(1), "the steps", 3600, pause=0.25)
            finally:
                self.done.set()
                for client in clients:
                    client.result()
        print(f"{name}: {self.honest.counts['steps'] - start} steps in {time.monotonic() - began:.0f} s", flush=True)

    def client(self, number, seed):
        try:
            self.honest.client(number, seed, self.done)
        finally:
            self.done.set()

    def under_kills(self, steps, rounds):
        kills = Kills(self.service, self.watch, self.honest, self.seed).round() * rounds
        self.honest.under_kills = True
        with self.load("under kills", steps) as reached:
            for number, kill in enumerate(kills, 1):
                wait_until(partial(reached, number / (len(kills) + 1)), "the next kill", 3600, pause=0.25)
                kill()
        self.honest.under_kills = False

    def left_alone(self, steps):
        """On one service, where a leak would add up, and where a base can only go by eviction."""
        self.honest.served.clear()
        with self.load("left alone", steps // 2):
            pass
        before = self.watch.at_rest()
        with self.load("left alone again", steps // 2) as reached:
            wait_until(lambda: reached(1) and self.evicted() > 0, "an eviction", 600, pause=0.25)
        after = self.watch.at_rest()
        self.honest.count("bases, at least, that were made and evicted", self.evicted())
        assert metric(self.service, "slotrun_base_hits_total") >= len(self.honest.served)
        print(f"at rest: {before}, then {after}; the peak was {self.watch.peak_memory} MiB")
        assert after.descriptors <= before.descriptors + SPARE_DESCRIPTORS
        assert after.memory_mib <= before.memory_mib + 40 and self.watch.peak_memory < USUAL_MEMORY_MIB
        return after

    def evicted(self):
        """Each in `served` was a base of its own. So if the service now has fewer, the rest were evicted."""
        return len(self.honest.served) - int(metric(self.service, "slotrun_bases"))

    def beside_a_hostile_user(self, steps, value_mib, before):
        hostile = Hostile(self.service, self.honest, value_mib)
        with self.load("beside a hostile user", steps) as reached, ThreadPoolExecutor(1) as pool:
            while not (reached(1) and self.honest.counts["hostile rounds"]):
                acts = pool.submit(hostile.round)
                while wait([acts], 0.25).not_done:
                    self.watch.look()
                acts.result()
        after = self.watch.at_rest()
        print(f"at rest: {after}; the peak was {self.watch.peak_memory} MiB")
        assert after.descriptors <= before.descriptors + SPARE_DESCRIPTORS
        assert self.watch.peak_memory < USUAL_MEMORY_MIB + HEAP_MIB
        assert self.service.call("GET", "/health").status == 200


@contextmanager
def small_disk(size_mib):
    """A tmpfs that only this process and its children see. Call it before any thread starts."""
    if ctypes.CDLL(None).unshare(NEW_MOUNT_NAMESPACE):
        raise SystemExit("bin/soak needs a mount namespace for its own small disk; run it as root")
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    folder = new_folder()
    try:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mib}m,mode=755", "soak", folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", "-l", folder], check=True)
    finally:
        folder.rmdir()


def main(steps, clients, seed, kills, value_mib):
    users = min(clients, MAX_USERS)
    warm_mib = WARM_MIB_MORE + WARM_MIB_A_USER * users
    disk_mib = 320 + 18 * value_mib
    # What fills half the disk is then over twice the quota, and is freed at once.
    quota_mib = disk_mib // 8
    flags = ["--warm-memory", f"{warm_mib}M", "--keep-runs-size", f"{quota_mib}M", "--max-runs", 8 * max(clients, 4)]
    with (
        small_disk(disk_mib) as disk,
        Service(*flags, root=disk, env={"SLOTRUN_JAVA_OPTS": f"-Xmx{HEAP_MIB}m"}) as service,
    ):
        test = Soak(service, clients, users, seed, warm_mib << 20)
        test.under_kills(steps * 2 // 5, kills)
        rest = test.left_alone(steps * 2 // 5)
        test.beside_a_hostile_user(steps // 5, value_mib, rest)
        test.honest.check_keys()
        test.watch.stop_and_check_leftovers()
    print(*(f"{count:7} {what}" for what, count in test.honest.counts.items()), sep="\n")
    print(f"bases peaked at {test.watch.peak_warm_memory / (1 << 20):.0f} of {warm_mib} MiB")
    print("no value was wrong, no key was lost, and nothing was left")


parser = argparse.ArgumentParser(prog="bin/soak", description=soak.__doc__)
parser.add_argument("--steps", type=int, default=20_000, help="at least this many; default: %(default)s")
parser.add_argument("--clients", type=int, default=32, help="default: %(default)s")
parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
parser.add_argument("--kills", type=int, default=6, help="rounds of each kind; default: %(default)s")
parser.add_argument("--value-mib", type=int, default=40, help="the hostile user's values; default: %(default)s")
parser.add_argument("--limits", type=int, metavar="ROUNDS", help="instead, go to every limit on memory at once")
os.umask(0o022)
options = vars(parser.parse_args())
if rounds := options.pop("limits"):
    all_at_once(HEAP_MIB, options["seed"], rounds)
else:
    main(**options)
