import csv
import json
import os

from agentworks_output import set_output

number = json.loads(os.environ["STEP_PARAMS_JSON"])["number"]
with open("orders.csv", encoding="utf-8-sig", newline="") as file:
    orders = {int(order["number"]): order for order in csv.DictReader(file)}
if number not in orders:
    raise SystemExit(f"there is no order {number}; ask the customer to check the number")
set_output(orders[number])
