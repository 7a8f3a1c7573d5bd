"""Every documented limit at once, on one service with a small heap and default settings, beside honest users."""

import re
import resource
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory

from support.e2b import E2bService

from .heavy import Heavy
from .honest import Honest

HONEST_USERS = 2


class Timed(Honest):
    longest_wait = 0.0

    def send(self, request):
        began = time.monotonic()
        reply = super().send(request)
        self.longest_wait = max(self.longest_wait, time.monotonic() - began)
        return reply


def all_at_once(heap_mib, seed, rounds):
    """Every act goes on until the slowest has been through `rounds` times, so each of those met all the others."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with TemporaryDirectory() as folder:
        collections = Path(folder, "gc.log")
        with E2bService(env={"SLOTRUN_JAVA_OPTS": f"-Xmx{heap_mib}m -Xlog:gc:file={collections}"}) as service:
            honest = Timed(service, HONEST_USERS)
            try:
                crowd(honest, Heavy(service, honest), seed, rounds)
            finally:
                print(*(f"{count:7} {what}" for what, count in honest.counts.items()), sep="\n")
                print(f"an honest user waited {honest.longest_wait:.1f} s at most")
                print(f"a full collection left {most_alive(collections)} of {heap_mib} MiB at most", flush=True)
                faults = [line for line in service.log.read_text().splitlines() if "OutOfMemoryError" in line]
                assert faults == [], faults[:5]
            honest.check_keys()
            assert service.call("GET", "/health").status == 200
    print("every limit held, no honest request was refused, and no value was wrong")


def crowd(honest, heavy, seed, rounds):
    done = threading.Event()

    def repeat(act):
        while not done.is_set():
            began = time.monotonic()
            act(act.__name__)
            honest.count(act.__name__)
            print(f"{act.__name__}: {time.monotonic() - began:.0f} s", flush=True)
            done.wait(1)

    with ThreadPoolExecutor(HONEST_USERS + len(heavy.acts)) as pool:
        users = [pool.submit(honest.client, number, seed, done) for number in range(HONEST_USERS)]
        users += [pool.submit(repeat, act) for act in heavy.acts]
        try:
            while any(honest.counts[name] < rounds for name in ("runs", *(act.__name__ for act in heavy.acts))):
                for failed in wait(users, 1, FIRST_EXCEPTION).done:
                    failed.result()
        finally:
            done.set()
    for user in users:
        user.result()


def most_alive(log):
    return max(map(int, re.findall(r"Pause Full.* \d+M->(\d+)M", log.read_text())), default=0)
