"""An outside judge of warm against cold: CPython's own regression suite, test by test. Run it as `bin/regrtest`."""

import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support import PYTHON, Service

SECONDS_A_MODULE = 900
MODULES = """
os sys io atexit threading subprocess multiprocessing_fork signal logging importlib
abc argparse asyncgen builtin cmd_line_script codecs collections contextlib csv ctypes dataclasses
enum exceptions faulthandler fcntl file fileio fork1 frame functools gc generators import inspect json locale
marshal mmap pathlib pickle pkgutil posix pty random re resource runpy select shutil site struct sysconfig
tempfile thread time traceback typing warnings weakref zipimport
""".split()

# One module a step. It writes one line a test as it goes, so that a crash shows as the tests that are missing.
STEP = """\
import importlib, os, sys, unittest

class Result(unittest.TestResult):
    def stopTest(self, test):
        now = [len(self.failures), len(self.errors), len(self.skipped)]
        changed = [name for name, new, old in zip(("failed", "error", "skipped"), now, self.before) if new > old]
        with open(outcomes, "a") as file:
            print(test.id().split()[0], changed[0] if changed else "passed", file=file)

    def startTest(self, test):
        self.before = [len(self.failures), len(self.errors), len(self.skipped)]

if __name__ == "__main__":
    outcomes = os.path.abspath("outcomes")
    os.chdir(os.environ["HOME"])
    from test import support
    support.use_resources, support.verbose = [], 0
    module = importlib.import_module("test.test_" + sys.argv[1])
    unittest.defaultTestLoader.loadTestsFromModule(module).run(Result())
"""


def outcomes(service, module, engine):
    folder = service.workspace({"main.py": STEP})
    patient = service.connect(timeout=SECONDS_A_MODULE + 60)
    reply = service.execute(
        folder,
        f"python3 main.py {module}",
        engine=engine,
        timeout=SECONDS_A_MODULE,
        via=patient,
        guard={"deny_network": True},
    )
    assert reply.data["engine"] == ("warm" if engine == "auto" else "cold")
    assert (folder / "outcomes").exists(), f"test_{module} ran no test: {reply.data['stderr'][-500:]}"
    lines = (folder / "outcomes").read_text().splitlines()
    return dict(line.split() for line in lines) | {f"exit of test_{module}": reply.data["exit_code"]}


def main(modules):
    totals, differences = Counter(), 0
    with Service("--python", PYTHON) as service, ThreadPoolExecutor(4) as pool:
        runs = [[pool.submit(outcomes, service, module, engine) for engine in ("auto", "cold")] for module in modules]
        for module, pair in zip(modules, runs, strict=True):
            warm, cold = (run.result() for run in pair)
            totals.update(outcome for outcome in cold.values() if isinstance(outcome, str))
            differing = sorted(test for test in warm | cold if warm.get(test) != cold.get(test))
            print(f"test_{module}: {len(cold) - 1} tests, {len(differing)} differ", flush=True)
            differences += len(differing)
            for test in differing:
                print(f"  {test}: warm {warm.get(test)}, cold {cold.get(test)}")
    print(f"{len(modules)} modules; cold: {dict(totals)}; {differences} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    os.umask(0o022)
    sys.exit(main(sys.argv[1:] or MODULES))
