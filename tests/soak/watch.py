"""Looks at the service's processes and metrics as it runs, and at what it leaves."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from support import wait_until
from support.bases import metric
from support.hosts import cgroups_of, descendants, is_alive, process_tree, run_area, scratch_in

# The launcher keeps up to 48 waiting cells, and at most 32 more cgroups or network namespaces.
MAX_CELLS, MAX_POOLED = 48, 48 + 32
DESCRIPTORS_A_CELL, DESCRIPTORS_A_BASE, DESCRIPTORS_A_NETWORK = 7, 4, 3


class Processes(NamedTuple):
    launcher: list[int]  # its guardian, supervisor, gate and starter, and the warden if there is one
    cells: list[int]  # every keeper and worker, and what they started

    def makers(self):
        """Of the bases that no step waits for."""
        return [pid for pid in self.cells if "/background/" in read(pid, "cgroup")]


class Rest(NamedTuple):
    descriptors: int  # but for those of bases and of the launcher's pools, which have bounds of their own
    memory_mib: int


class Watch:
    def __init__(self, service, warm_memory):
        self.service, self.warm_memory = service, warm_memory
        self.seen, self.folders = set(), {run_area(service)}
        self.guardian = None
        self.peak_memory = self.peak_warm_memory = 0

    def processes(self):
        tree = process_tree()
        launcher, generation = [], [self.service.process.pid]
        for _ in range(4):
            generation = [child for parent in generation for child in tree[parent]]
            launcher += generation
        return Processes(launcher, [pid for pid in descendants(self.service.process.pid, tree) if pid not in launcher])

    def look(self):
        launcher, cells = self.processes()
        self.seen.update(map(birth, launcher + cells))
        # A cgroup may go during the search. The next look tries again.
        with suppress(FileNotFoundError):
            if launcher[:1] != self.guardian and (found := cgroups_of(cells)):
                self.guardian = launcher[:1]
                self.folders.update(found)
        self.peak_memory = max(self.peak_memory, memory_mib([self.service.process.pid, *launcher]))
        self.peak_warm_memory = max(self.peak_warm_memory, metric(self.service, "slotrun_warm_memory_bytes"))
        assert self.peak_warm_memory <= self.warm_memory

    def at_rest(self):
        """Waiting workers are left out of the memory: they count as warm memory, and their number varies."""
        wait_until(lambda: not self.processes().makers(), "the last bases to be made")
        time.sleep(0.3)
        launcher, cells = self.processes()
        pids, waiting = [self.service.process.pid, *launcher], len(cells) // 2
        files = open_files(pids)
        # What the launcher really holds, whatever the service believes.
        images = [size for name, size in files if name.startswith("/memfd:slotrun-image")]
        assert 0 < sum(images) <= self.warm_memory
        cgroups = [name for name, _ in files if name.startswith("/sys/fs/cgroup/")]
        networks = [name for name, _ in files if name.startswith("net:")]
        groups = {Path(name).parent.name for name in cgroups if Path(name).parent.name.isdigit()}
        assert waiting <= MAX_CELLS and max(len(groups), len(networks)) <= MAX_POOLED, (waiting, groups, networks)
        pooled = len(cgroups) + DESCRIPTORS_A_NETWORK * len(networks)
        pooled += DESCRIPTORS_A_CELL * waiting + DESCRIPTORS_A_BASE * len(images)
        return Rest(len(files) - pooled, memory_mib(pids))

    def check_log(self):
        assert "OutOfMemoryError" not in (log := self.service.log.read_text()) and "StackOverflowError" not in log

    def stop_and_check_leftovers(self):
        area = run_area(self.service)
        wait_until(lambda: scratch_in(area) == [], "the scratch to be removed")
        self.check_log()
        assert self.service.stop() == 0
        wait_until(lambda: not any(is_alive(seen[0]) and birth(seen[0]) == seen for seen in self.seen), "every process")
        assert [path for path in self.folders if path.exists()] == []
        assert f"{self.service.root}/" not in Path("/proc/self/mounts").read_text()


def read(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def memory_mib(pids):
    texts = [read(pid, "smaps_rollup") for pid in pids]
    return sum(int(text.split("\nPss:")[1].split()[0]) for text in texts if "\nPss:" in text) >> 10


def open_files(pids):
    """The name of each, and the bytes that it takes."""
    files = []
    for link in (link for pid in pids for link in Path(f"/proc/{pid}/fd").iterdir()):
        with suppress(OSError):
            files.append((os.readlink(link), link.stat().st_blocks * 512))
    return files


def birth(pid):
    """With its start time, because the number may be given to another process."""
    return pid, tuple(read(pid, "stat").rpartition(")")[2].split()[19:20])
