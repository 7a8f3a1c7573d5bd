"""Totals a table of sales by city. The table is the one CSV or XLSX file that it is given."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from agentworks_output import set_output

tables = [path for path in Path().iterdir() if path.suffix.lower() in (".csv", ".xlsx")]
if len(tables) != 1:
    raise SystemExit("send one .csv or .xlsx file, with the columns city and total")
table = tables[0]
read = pd.read_excel if table.suffix.lower() == ".xlsx" else pd.read_csv
sales = read(table, keep_default_na=False, na_values=[""]).dropna(how="all")
sales.columns = [str(name).strip().lower() for name in sales.columns]
if not {"city", "total"} <= set(sales.columns):
    raise SystemExit(f"{table} needs the columns city and total, split by commas, but has {list(sales.columns)}")
cities = sales["city"].fillna("").astype(str).str.strip()
strays = sales[cities.str.lower().isin(["", "total"]) | sales["total"].isna()]
if sales.empty:
    raise SystemExit(f"{table} has no rows below its header")
if not strays.empty:
    raise SystemExit(f"{table} has a row that is a sum, or lacks its city or total; mend {strays.iloc[0].to_dict()}")

by_city = pd.to_numeric(sales["total"]).groupby(cities).sum().sort_values()
by_city.to_csv("by-city.csv")
by_city.plot.barh(title="Sales by city")
plt.tight_layout()
plt.show()
set_output({"total": by_city.sum(), "best": by_city.idxmax()})
