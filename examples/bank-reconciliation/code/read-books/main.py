from collections import Counter
from datetime import date

from agentworks_output import get_input, set_output
from ledger import cents, read


def day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f"{text!r} is not a date; write it as 2026-03-31") from None


files = get_input()
invoices = read(files["invoices"], {"number": str.upper, "customer": str, "due": day, "amount": cents})
payments = read(files["payments"], {"date": day, "reference": str, "amount": cents})

repeated = [number for number, count in Counter(invoice["number"] for invoice in invoices).items() if count > 1]
if repeated:
    raise SystemExit(f"{files['invoices']} lists {', '.join(repeated)} more than once; keep one row for each")
set_output({"invoices": invoices, "payments": payments})
