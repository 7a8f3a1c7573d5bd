"""Reads the CSV files under data/. Money is in whole cents between nodes, so that no sum is ever rounded."""

import csv
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any


def read(name: str, columns: dict[str, Callable[[str], Any]]) -> list[dict[str, Any]]:
    """Converts the named columns of each row, or stops with the line and the value that is wrong."""
    path = Path(os.environ["WORKFLOW_CODE_ROOT"], "data", name)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, skipinitialspace=True)
            lines = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except UnicodeDecodeError:
        raise SystemExit(f"{name} is not UTF-8; save it as CSV UTF-8") from None
    header = [cell.strip().lower() for cell in lines[0][1]] if lines else []
    if not set(columns) <= set(header):
        raise SystemExit(f"{name} must start with the comma-separated columns {list(columns)}, not {header}")
    rows = []
    for line, cells in lines[1:]:
        try:
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise ValueError(f"{len(cells)} cells under {len(header)} columns; quote text that holds a comma")
            rows.append({column: convert(cells[header.index(column)].strip()) for column, convert in columns.items()})
        except ValueError as error:
            raise SystemExit(f"{name}, line {line}: {error}") from None
    return rows


def cents(text: str) -> int:
    if not re.fullmatch(r"-?\d+(\.\d\d?)?", text):
        raise ValueError(f"{text!r} is not an amount; write it as 1234.50")
    whole, _, fraction = text.partition(".")
    return int(whole + fraction.ljust(2, "0"))


def money(amount: int) -> str:
    return f"{amount / 100:.2f}"
