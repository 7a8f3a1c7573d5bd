import os
from collections import Counter
from decimal import Decimal

from agentworks_output import get_output, set_output

invoices = get_output("read")
for (supplier, number), count in Counter((each["supplier"], each["invoice"]) for each in invoices).items():
    if count > 1:
        raise SystemExit(f"invoice {number} of {supplier} is in the batch {count} times; keep one file of it")
total = sum(Decimal(each["amount"]) for each in invoices)
limit = Decimal(os.environ["VAR_APPROVAL_ABOVE"])
set_output({"count": len(invoices), "sum": f"{total:.2f}", "needs_approval": total > limit})
