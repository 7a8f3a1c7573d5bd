"""The Java of the released docs compiles against today's jars, and runs."""

import os
import subprocess
from pathlib import Path

from promises import HERE, write_package_step
from promises.shown import SHOWN
from support import HELPER_IMPORT, JAVA_OPTIONS, ROOT, clean_env, require_root, write_files
from support.wheels import offline

PROGRAM = HERE / "Shown.java"
SNIPPETS = ["java-api: a script", "java-api: an outcome", "java-api: cancelling", "artifacts: Java"]
SNIPPETS += ["packages: a lock, a7f6664"]
INVOICE = """
import sys
set_output({"customer": get_input()["customer"], "total": int(open(sys.path[0] + "/../../prices.csv").read())})
"""
SORT = "import os, shutil; shutil.copytree(artifact_path('mail'), os.environ['STEP_OUTPUT_DIR'] + '/out')"
TABLE = """
import os, sys
print(sys.argv[1], os.environ["NAME"], *(os.access(*asked) for asked in [(".", 2), ("hidden", 4), ("kept", 2)]))
set_output(get_input())
"""
VALUE = '{"z":1.0,"a":[]}'


def test_the_program_holds_each_snippet():
    source = {line.strip() for line in PROGRAM.read_text().splitlines()}
    assert [line for name in SNIPPETS for line in SHOWN[name].splitlines() if line.strip() not in source] == []


def test_the_program_runs(folder):
    require_root()
    steps = {"steps/invoice/main.py": INVOICE, "sort.py": SORT, "steps/table/main.py": TABLE}
    write_files(folder, {name: HELPER_IMPORT + source for name, source in steps.items()})
    write_files(folder, {"prices.csv": "42", "mail/a": "1", "mail/b": "2", "work/hidden": "", "work/kept": ""})
    locked = write_package_step(folder).parent.rename(folder / "steps/locked")
    (locked / "requirements.txt").write_text("greet<1\n")
    java = [Path(os.environ["JAVA_HOME"], "bin/java"), *JAVA_OPTIONS.split(), "--enable-native-access=ALL-UNNAMED"]
    done = subprocess.run(
        [*java, "-XX:+UseSerialGC", "-cp", f"{ROOT}/build/slotrun/lib/*", PROGRAM],
        cwd=folder,
        env=clean_env(offline(folder / "cache", SLOTRUN_STATE_DIR=str(folder / "state"))),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "heard by the listener\n" in done.stderr, done.stderr
    assert done.stdout.splitlines() == [
        "a script: [Invoice[customer=corner shop, total=42]]",
        "an outcome: [done, why, took over PT0.1S, ran out of MEMORY]",
        "cancelling: [Cancelled[]]",
        "artifacts: [mail:1, sorted:1, true, NO_ROOM]",
        'a lock: [# slotrun lock 1, "0.9"]',
        f"a value: [{VALUE}, {VALUE}]",
        f"its bytes: [{VALUE}, {VALUE}, {VALUE}]",
        "its outcome: [true, Optional.empty, argument value True False False, cold, true, true]",
        "networks: [true, true, true]",
        "constants: [AUTO, WRITE, PACKAGES, UNAVAILABLE, OUTAGE]",
        f"a runner: [[48400, ENGINE_FORBIDDEN, thrown], true, {64 << 20}, true]",
        "no launcher: [true]",
    ]
