"""One user's small steps while another runs busy loops, memory hogs and log floods, and fills the queue."""

import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from bench import report, timed
from bench.step import client
from support import Service

MISCHIEF = [
    "while True: pass",
    "blocks = []\nwhile True: blocks.append(b'm' * (8 << 20))",
    "while True: print('x' * 10_000)",
]
NOISY_CLIENTS = 96


def main():
    with Service("--max-memory", "256M") as service:
        calm, stop, statuses = client(service, user="calm"), threading.Event(), set()
        alone = statistics.median([timed(calm) for _ in range(600)][-100:])

        def misbehave(source):
            folder = service.workspace({"main.py": source})
            while not stop.is_set():
                statuses.add(status := service.execute(folder, user="noisy", timeout=1).status)
                time.sleep(0.5 if status == 429 else 0)

        with ThreadPoolExecutor(NOISY_CLIENTS) as pool:
            noise = [
                pool.submit(misbehave, source) for source in itertools.islice(itertools.cycle(MISCHIEF), NOISY_CLIENTS)
            ]
            try:
                time.sleep(2)
                beside = [timed(calm) for _ in range(40)]
            finally:
                stop.set()
        assert not any(client.exception() for client in noise) and 429 in statuses
        report("small step, alone", alone)
        report("beside the noisy user, median", statistics.median(beside), alone, of="alone", at_most=3)
        report("beside the noisy user, worst of 40", max(beside), alone, of="alone")
