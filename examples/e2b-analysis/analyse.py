"""Uploads a CSV file, analyses it over several calls, and saves the chart as revenue.png.

It needs `pip install e2b-code-interpreter` (2.9 or later) and the four variables of docs/e2b.md.
"""

import os
import sys
from pathlib import Path

from e2b_code_interpreter import Execution, Sandbox


def run(sandbox: Sandbox, code: str) -> Execution:
    execution = sandbox.run_code(code)
    if execution.error:
        sys.exit(execution.error.traceback)
    return execution


def main() -> None:
    for name in ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"):
        if not os.environ.get(name):
            sys.exit(f"set {name} to your Slotrun's E2B port, or the client would call E2B's cloud")

    with Sandbox.create(allow_internet_access=False) as sandbox:
        sandbox.files.write("sales.csv", Path(__file__).with_name("sales.csv").read_bytes())
        run(sandbox, "import pandas; sales = pandas.read_csv('sales.csv')")
        run(sandbox, "totals = (sales.units * sales.price).groupby(sales.region).sum().rename('revenue')")

        table = run(sandbox, "totals.sort_values(ascending=False).reset_index()").results[0].data
        print(f"Best region: {table['region'][0]}, with {table['revenue'][0]:.2f}")

        drawn = run(sandbox, "totals.plot.bar(title='Revenue').figure.savefig('revenue.png', bbox_inches='tight')")
        print("Bars:", {bar.label: bar.value for bar in drawn.results[0].chart.elements})
        Path("revenue.png").write_bytes(sandbox.files.read("revenue.png", format="bytes"))


if __name__ == "__main__":
    main()
