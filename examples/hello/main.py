from agentworks_output import get_input, set_output

try:
    name = get_input()["name"]
except LookupError:
    name = "stranger"

print(f"greeting {name}")
set_output({"greeting": f"Hello, {name}!"})
