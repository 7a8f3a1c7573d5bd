"""Steps with the imports that real ones have, on a service with default flags that has seen each three times.

It installs their packages, and Sandlock, from the host's package index.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench import BASELINE_SCRIPT, _chart, medians, report, timed
from support import HELPER_IMPORT, PYTHON, ROOT, Service, clean_env, write_files
from support.relay_api import new_relay
from support.relays import script
from support.wheels import UV, header

SANDLOCK = "sandlock==0.9.0"
ROUNDS = 15
# Each has its packages, code that sets `result`, and its target as a share of the bare time.
STEPS = {
    "standard library": (
        [],
        "import csv, dataclasses, datetime, decimal, io, logging, pathlib, re, urllib.request\n"
        "lines = csv.DictReader(io.StringIO('item,cost\\nink,4.25\\npad,1.50'))\n"
        "result = str(sum(decimal.Decimal(line['cost']) for line in lines))",
        0.12,
    ),
    "requests": (
        ["requests"],
        "import requests\n"
        "result = requests.Request('GET', 'http://127.0.0.1/stock', params={'aisle': 4}).prepare().url",
        0.10,
    ),
    "pydantic": (
        ["pydantic"],
        "from pydantic import BaseModel\nclass Parcel(BaseModel):\n    grams: int\n    stamps: list[str]\n"
        "result = Parcel.model_validate({'grams': '120', 'stamps': ['air']}).model_dump()",
        0.12,
    ),
    "pandas": (
        ["pandas"],
        "import pandas\nsales = pandas.DataFrame({'shop': ['n', 's', 'n'], 'sold': [4, 1, 2]})\n"
        "result = sales.groupby('shop').sold.sum().to_dict()",
        0.05,
    ),
    "openai": (
        ["openai"],
        "from openai import OpenAI\nfrom openai.types.chat import ChatCompletionMessage\n"
        "result = ChatCompletionMessage(role='assistant', content='done').content",
        0.03,
    ),
    "100,000 printed lines": ([], "for result in range(100_000):\n    print('row', result, '-' * 15)", 1.5),
}
READABLE = ["/usr", "/lib", "/lib64", "/bin", "/etc", "/proc", "/dev", "/sys"]
# Sandlock's two ways: a new program, and a fork of a process that has run the script once and so has its imports.
SANDLOCK_DRIVER = """\
import os, runpy, sys
from sandlock import Sandbox
rules = {"fs_readable": sys.argv[1:], "fs_writable": [os.getcwd(), "/dev/null"]}
answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
runpy.run_path("step.py")
for way in sys.stdin:
    os.unlink("result.json")
    if way == "run\\n":
        Sandbox(**rules).run([sys.executable, "step.py"])
    else:
        Sandbox(**rules, init_fn=lambda: None, work_fn=lambda _: runpy.run_path("step.py")).fork(1)
    print(os.path.exists("result.json"), file=answers)
"""


def install(folder, packages):
    command = [UV, "pip", "install", "-q", "--compile-bytecode", "--python", PYTHON, "--target", folder, *packages]
    subprocess.run(command, check=True)


class Bare:
    """The script with its own packages, writing its value as B does."""

    def __init__(self, folder, packages, source):
        self.folder = folder
        write_files(folder, {"step.py": source + "\n" + BASELINE_SCRIPT.replace('{"ok": True}', "result")})
        if packages:
            install(folder / "site", packages)
        self.env = clean_env({"STEP_OUTPUT_DIR": str(folder), "PYTHONPATH": str(folder / "site"), "HOME": str(folder)})
        self.run()
        self.value = json.loads((folder / "result.json").read_text())

    def run(self, *prefix):
        command = [*prefix, "sh", "-c", f"{PYTHON} step.py"]
        subprocess.run(command, cwd=self.folder, env=self.env, check=True, capture_output=True)

    def run_in_bubblewrap(self):
        mounts = ["--ro-bind", "/", "/", "--bind", self.folder, self.folder, "--proc", "/proc", "--dev", "/dev"]
        self.run("bwrap", "--unshare-all", *mounts)

    @contextmanager
    def sandlock(self, installed):
        env = self.env | {"PYTHONPATH": f"{self.env['PYTHONPATH']}:{installed}"}
        command = [PYTHON, "-c", SANDLOCK_DRIVER, *filter(lambda path: Path(path).exists(), READABLE)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(command, cwd=self.folder, env=env, **pipes) as driver:

            def ask(way):
                driver.stdin.write(way + b"\n")
                assert driver.stdout.readline() == b"True\n"

            yield ask


def client(service, packages, source, expected, user="user-a", **options):
    text = f"{header(*packages) if packages else ''}{source}\n{HELPER_IMPORT}set_output(result)\n"
    connection = service.connect()
    body = json.dumps(service.request(service.workspace({"main.py": text}), **options)).encode()

    def call():
        assert service.call("POST", "/api/execute", body, via=connection, user=user).output == expected

    return call


def show_three_times(call):
    for _ in range(3):
        call()
        time.sleep(1)


def rested(action):
    """So that none pays for what the one before has left the machine to tidy."""
    time.sleep(0.025)
    return timed(action)


def compare(actions):
    laps = [{name: rested(action) for name, action in actions.items()} for _ in range(ROUNDS)]
    return {name: sorted(lap[name] for lap in laps)[ROUNDS // 2] for name in actions}


def measure(service, name, step, sandlock):
    packages, source, target = step
    bare = Bare(service.root / name.replace(" ", "-").replace(",", ""), packages, source)
    ours = client(service, packages, source, bare.value)
    show_three_times(ours)
    actions = {"bare Python": bare.run, "Slotrun": ours}
    with ExitStack() as peers:
        if target and not name.endswith("lines"):
            ask = peers.enter_context(bare.sandlock(sandlock))
            actions |= {
                "bubblewrap": bare.run_in_bubblewrap,
                "Sandlock, run": lambda: ask(b"run"),
                "Sandlock, fork": lambda: ask(b"fork"),
            }
        median = compare(actions)
    report(f"{name}, bare", median["bare Python"])
    for way in list(median)[1:]:
        report(
            f"{name}, {way}",
            median[way],
            median["bare Python"],
            of="bare",
            at_most=target if way == "Slotrun" else None,
        )
    return bare, median


def first_runs(service, bare):
    """A comment makes each a script that has not run before. It is timed once the last one's base is made."""
    packages, source, _ = STEPS["pandas"]
    laps = {"bare": [], "new script": [], "new user": []}
    for number in range(5):
        for name, user in (("new script", "user-a"), ("new user", f"newcomer-{number}")):
            time.sleep(3)
            laps[name].append(timed(client(service, packages, f"{source} # {number}", bare.value, user)))
        time.sleep(3)
        laps["bare"].append(timed(bare.run))
    median = {name: sorted(times)[2] for name, times in laps.items()}
    report("pandas, a first run", median["new script"], median["bare"], of="bare", at_most=1)
    report("pandas, another user's first run", median["new user"], median["bare"], of="bare", at_most=2)


def relay_of_three(service, bare):
    nodes = [script(f"n{number}", f"{STEPS['pandas'][1]}\nset_output(result) # {number}") for number in range(3)]
    relay, connection = new_relay(service, *nodes, files={"requirements.txt": "pandas\n"}), service.connect()

    def run():
        assert relay.result(via=connection) == bare.value

    show_three_times(run)
    median = medians({"bare": lambda: [bare.run() for _ in nodes], "ours": run}, 7, warm_up=0)
    report("a Relay of three pandas nodes", median["ours"], median["bare"], of="three bare runs", at_most=0.08)


def main(steps=STEPS):
    with Service("--python", PYTHON, env={"SLOTRUN_UV": str(UV)}) as service:
        sandlock = service.root / "sandlock"
        install(sandlock, [SANDLOCK])
        results = {name: measure(service, name, step, sandlock) for name, step in steps.items()}
        if steps is STEPS:
            relay_of_three(service, results["pandas"][0])
            first_runs(service, results["pandas"][0])
            picture = ROOT / "build/real-steps.svg"
            picture.write_text(_chart.bars({name: median for name, (_, median) in results.items() if len(median) > 2}))
            print(f"  the picture is {picture}", file=sys.stderr)
