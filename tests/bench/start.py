"""`slotrun run`, from start to exit."""

import subprocess

from bench import SMALL_STEP, baseline, medians, report
from support import PYTHON, new_folder, slotrun, write_files


def main():
    folder = new_folder()
    try:
        write_files(folder, {"step/main.py": SMALL_STEP})

        def run():
            done = slotrun("run", folder / "step/main.py", "--python", PYTHON, state=folder / "state")
            assert done.stdout == '{"ok":true}\n', done.stderr

        median = medians({"B": baseline(folder / "bare"), "run": run}, 15)
        report("B, bare python3", median["B"])
        report("slotrun run", median["run"], median["B"], at_most=15)
    finally:
        subprocess.run(["rm", "-rf", folder], check=True)
