from agentworks_output import get_input, get_output, set_output

order = get_output("total")
discount = get_output("discount") if order["large"] else 0
set_output({"customer": get_input()["customer"], "due": order["total"] - discount})
