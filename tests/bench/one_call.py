"""Scripts that have never run before, through POST /api/run, on a service with default flags that has just started.

It installs pandas and matplotlib from the host's package index.
"""

import base64
import subprocess
import time
from itertools import count

from bench import SMALL_STEP, baseline, medians, report
from support import HELPER_IMPORT, PYTHON, Service
from support.e2b import E2bService
from support.wheels import UV

PACKAGES = ["pandas", "matplotlib"]
TABLE = b"city,total\nOslo,95\nPorto,340\nBern,260\nOslo,120\n"
CHART = """import matplotlib.pyplot as plt
import pandas as pd
sales = pd.read_csv("sales.csv").groupby("city").total.sum()
sales.plot.bar(title="Week {}")
"""
# A model takes at least this long to write its next script.
PAUSE_SECONDS = 3
numbers = count()


def caller(service):
    connection = service.connect(900)

    def call(source, **fields):
        reply = service.call("POST", "/api/run", {"source": source, **fields}, via=connection).json
        assert reply.get("exit_code") == 0, reply
        return reply

    return call


def small(service):
    call = caller(service)
    actions = {"B": baseline(service.root / "bare"), "new": lambda: call(f"{SMALL_STEP}# {next(numbers)}")}
    for after, warm_up in (("its first", 3), ("300 others", 240)):
        times = medians(actions, 60, warm_up)
        report("B", times["B"])
        report(f"a new small script, after {after}", times["new"], times["B"], at_most=0.2)


def in_e2b(server):
    from e2b_code_interpreter import Sandbox

    class OverPlainHttp(Sandbox):
        _jupyter_url = server.client_env["E2B_SANDBOX_URL"]

    made = []

    def draw():
        made.append(OverPlainHttp.create())
        made[-1].files.write("sales.csv", TABLE)
        assert any(result.png for result in made[-1].run_code(CHART.format(next(numbers)) + "plt.show()").results)

    return draw, lambda: made.pop().kill()


def chart(service, server):
    call, venv, folder = caller(service), service.root / "venv", service.root / "chart"
    subprocess.run([UV, "venv", "-q", "--python", PYTHON, venv], check=True)
    subprocess.run([UV, "pip", "install", "-q", "--compile-bytecode", "--python", venv, *PACKAGES], check=True)
    bare = baseline(folder, CHART.format(0) + "plt.savefig('chart.png')", python=venv / "bin/python")
    (folder / "sales.csv").write_bytes(TABLE)

    def draw():
        source = HELPER_IMPORT + CHART.format(next(numbers)) + "plt.show()\nset_output(sales.sum())"
        assert (
            "chart-1.png"
            in call(source, packages=PACKAGES, files={"sales.csv": base64.b64encode(TABLE).decode()})["files"]
        )

    e2b, kill = in_e2b(server)
    for action in (bare, e2b, kill):
        action()
    for _ in range(3):
        draw()
        time.sleep(PAUSE_SECONDS)
    times = medians({"bare": bare, "new": draw, "e2b": e2b, "kill": kill}, 11, warm_up=0)
    report("a chart, bare", times["bare"])
    report("a new script's chart, after three others", times["new"], times["bare"], of="bare", at_most=0.2)
    report("the chart in E2B's interpreter, from create", times["e2b"])
    report("  the new script's", times["new"], times["e2b"], of="that", at_most=1)


def main():
    with Service("--python", PYTHON) as service:
        small(service)
    with Service("--python", PYTHON) as service, E2bService(interpreter=True) as server:
        server.client()
        chart(service, server)
