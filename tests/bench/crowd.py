"""200 scripts with different imports from 20 users, in less memory than their bases would take."""

import random
import statistics
import time

from bench import BASELINE_SCRIPT, SMALL_STEP, baseline, report, timed
from bench.step import client
from support import PYTHON, Service
from support.bases import metric

SCRIPTS, USERS, PASSES, MEMORY_MIB = 200, 20, 4, 1024
MODULES = """
argparse asyncio configparser csv dataclasses decimal difflib email.message fractions gzip hashlib html.parser
http.client ipaddress logging pathlib pickle pprint secrets smtplib sqlite3 statistics subprocess tarfile tomllib
unittest urllib.request uuid xml.etree.ElementTree zipfile
""".split()


def main():
    chance = random.Random(1)
    imports = [f"import {', '.join(chance.sample(MODULES, 5))}\n" for _ in range(SCRIPTS)]
    with Service("--python", PYTHON, "--warm-memory", f"{MEMORY_MIB}M") as service:
        ours = [client(service, line + SMALL_STEP, user=f"user-{n % USERS}") for n, line in enumerate(imports)]
        bare = [baseline(service.root / f"bare-{n}", line + BASELINE_SCRIPT) for n, line in enumerate(imports)]
        peak = 0
        for number in range(1, PASSES + 1):
            shares = []
            for call, peer in zip(ours, bare, strict=True):
                shares.append(timed(call) / timed(peer))
                peak = max(peak, metric(service, "slotrun_warm_memory_bytes"))
                time.sleep(0.01)
            report(f"pass {number}, median step", statistics.median(shares), unit="x bare")
            report(f"pass {number}, p95", statistics.quantiles(shares, n=20)[-1], unit="x bare")
        report("steps that a base served", metric(service, "slotrun_base_hits_total"), unit=f"of {PASSES * SCRIPTS}")
        report("the bases' memory at its peak", peak / 2**20, MEMORY_MIB, unit="MiB", of="the limit", at_most=1)
