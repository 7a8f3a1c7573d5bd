import csv
import os
from pathlib import Path

from agentworks_output import get_input, get_output, set_output


def as_text(cell: str) -> str:
    """A spreadsheet would run a supplier's text that starts like a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@")) else cell


total = get_output("total")
verdict = get_output("approve") if total["needs_approval"] else {"approved": True, "by": None}
with Path(os.environ["STEP_OUTPUT_DIR"], "payments.csv").open("w", encoding="utf-8-sig", newline="") as file:
    payments = csv.writer(file)
    payments.writerow(["supplier", "invoice", "amount"])
    for invoice in get_output("read") if verdict["approved"] else []:
        payments.writerow([as_text(invoice["supplier"]), as_text(invoice["invoice"]), invoice["amount"]])
set_output({"batch": get_input()["batch"], "sum": total["sum"], "approved": verdict["approved"], "by": verdict["by"]})
