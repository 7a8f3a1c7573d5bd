import csv
import os
from collections import defaultdict
from pathlib import Path

from agentworks_output import get_output, set_output
from ledger import money

late = defaultdict(list)
for invoice in get_output("match")["invoices"]:
    if invoice["overdue"]:
        late[invoice["customer"]].append(invoice)

reminders = [
    {
        "customer": customer,
        "invoices": " ".join(invoice["number"] for invoice in invoices),
        "owed": money(sum(invoice["open"] for invoice in invoices)),
    }
    for customer, invoices in sorted(late.items())
]
with Path(os.environ["STEP_OUTPUT_DIR"], "reminders.csv").open("w", encoding="utf-8-sig", newline="") as file:
    writer = csv.DictWriter(file, ["customer", "invoices", "owed"])
    writer.writeheader()
    writer.writerows(reminders)
set_output(reminders)
