import re

from agentworks_output import get_input, set_output

message = re.sub(r"\b\d(?:[ -]?\d){12,18}\b", "[card]", get_input()["message"])
message = re.sub(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", "[email]", message)
set_output({"message": message})
