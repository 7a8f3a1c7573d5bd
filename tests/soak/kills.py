"""Kills steps, makers of bases, the launcher and the service, each until it is seen to have struck."""

import os
import random
import signal
from contextlib import suppress

from support import wait_until
from support.bases import metric
from support.hosts import run_area

UNSUITABLE = 'slotrun_base_misses_total{reason="unsuitable"}'


class Kills:
    def __init__(self, service, watch, honest, seed):
        self.service, self.watch, self.honest = service, watch, honest
        self.chance = random.Random(seed)

    def round(self):
        return [self.maker, *[self.step] * 4, self.launcher, self.whole_service]

    def step(self):
        """Any process of a cell: a keeper, a waiting worker or a running one."""
        kill(self.chance.choice(wait_until(lambda: self.watch.processes().cells, "a cell")))
        self.honest.count("kills in a cell")

    def maker(self):
        """Its script's next step still runs, and says why it has no base."""
        counts, told = self.honest.counts, "steps whose base's maker was killed"
        before = counts[told], metric(self.service, UNSUITABLE)

        def struck():
            for pid in self.watch.processes().makers()[-1:]:
                kill(pid)
                self.honest.count("kills of a maker")
            return counts[told] > before[0] and metric(self.service, UNSUITABLE) > before[1]

        wait_until(struck, "a step to miss the base whose maker was killed", 120, pause=0.2)

    def launcher(self):
        """Its bases die with it, and the service has to notice."""
        users = len(self.honest.users)
        before = wait_until(lambda: (bases := self.bases()) > users + 1 and bases, "bases of scripts", 120)
        kill(self.chance.choice(self.watch.processes().launcher[:2]))
        wait_until(lambda: self.bases() < before, "the service to drop the dead launcher's bases")
        self.honest.count("kills of the launcher")
        self.honest.count("bases that died with it", int(before))

    def whole_service(self):
        self.watch.check_log()
        self.service.kill()
        self.service.start()
        self.watch.folders.add(run_area(self.service))
        self.honest.count("kills of the service")

    def bases(self):
        return metric(self.service, "slotrun_bases")


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
