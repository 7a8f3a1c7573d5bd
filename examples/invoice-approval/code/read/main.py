"""One file is one invoice, with a row for each of its lines."""

import csv
import re
from decimal import Decimal
from pathlib import Path

from agentworks_output import artifact_path, get_item, set_output

COLUMNS = ("invoice", "supplier", "description", "amount")

name = get_item()
try:
    with Path(artifact_path("invoices"), name).open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file) if any(cell.strip() for cell in row)]
except UnicodeDecodeError:
    raise SystemExit(f"{name} is not UTF-8; save it as CSV UTF-8") from None
if len(rows) < 2 or tuple(cell.strip().lower() for cell in rows[0]) != COLUMNS:
    raise SystemExit(f"{name} needs the comma-separated columns {', '.join(COLUMNS)}, and a line below them")

lines = [[cell.strip() for cell in row] for row in rows[1:]]
for line in lines:
    if len(line) != len(COLUMNS) or not re.fullmatch(r"-?[0-9]+(\.[0-9]{1,2})?", line[-1]):
        raise SystemExit(f"{name} has the line {line}; give it four cells, and write its amount like 1234.50")
    if line[:2] != lines[0][:2]:
        raise SystemExit(f"{name} holds more than one invoice; give each a file of its own")
set_output(
    {"invoice": lines[0][0], "supplier": lines[0][1], "amount": f"{sum(Decimal(line[-1]) for line in lines):.2f}"}
)
