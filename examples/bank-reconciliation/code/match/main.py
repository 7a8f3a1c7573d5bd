import os
import re
from datetime import date, timedelta

from agentworks_output import get_input, get_output, set_output

books = get_output("read-books")
as_of = date.fromisoformat(get_input()["as_of"])
grace = timedelta(days=int(os.environ["VAR_GRACE_DAYS"]))
invoices = {invoice["number"]: {**invoice, "open": invoice["amount"]} for invoice in books["invoices"]}

unmatched = []
for payment in books["payments"]:
    if date.fromisoformat(payment["date"]) > as_of:
        continue
    # Payers type the number as they like. A payment that names several invoices is left for a person to split.
    named = {f"INV-{digits}" for digits in re.findall(r"INV[- ]?(\d+)", payment["reference"].upper())}
    if len(named) == 1 and named <= invoices.keys():
        invoices[named.pop()]["open"] -= payment["amount"]
    else:
        unmatched.append(payment)

for invoice in invoices.values():
    invoice["overdue"] = invoice["open"] > 0 and date.fromisoformat(invoice["due"]) + grace < as_of

any_overdue = any(invoice["overdue"] for invoice in invoices.values())
set_output({"invoices": list(invoices.values()), "unmatched": unmatched, "any_overdue": any_overdue})
