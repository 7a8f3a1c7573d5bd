"""A pandas step with `--preload pandas`, against the same step bare."""

import sys

from bench import baseline, medians, report
from bench.step import client
from support import ROOT, Service

STEP = """\
import pandas
from agentworks_output import set_output

set_output({"total": int(pandas.DataFrame({"a": [1, 2, 3]})["a"].sum())})
"""


def main():
    with Service("--python", sys.executable, "--preload", "pandas") as service:
        ours = client(service, STEP)
        for _ in range(300):
            ours()
        bare = baseline(
            service.root / "bare", STEP, python=f"PYTHONPATH={ROOT}/build/slotrun/lib/python {sys.executable}"
        )
        median = medians({"bare": bare, "ours": ours}, 20)
        report("pandas step, bare", median["bare"])
        report("pandas step, preloaded", median["ours"], median["bare"], of="bare", at_most=0.03)
