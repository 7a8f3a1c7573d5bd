from agentworks_output import get_output, set_output
from ledger import money

matched = get_output("match")
balances = {invoice["number"]: invoice["open"] for invoice in matched["invoices"]}
set_output(
    {
        "outstanding": money(sum(balance for balance in balances.values() if balance > 0)),
        "overpaid": {number: money(-balance) for number, balance in balances.items() if balance < 0},
        "unmatched": [{**payment, "amount": money(payment["amount"])} for payment in matched["unmatched"]],
        "reminders": get_output("draft-reminders") if matched["any_overdue"] else [],
    }
)
