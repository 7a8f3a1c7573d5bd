import os

from agentworks_output import get_input, set_output

total = sum(get_input()["prices"])
set_output({"total": total, "large": total >= int(os.environ["VAR_DISCOUNT_FROM"])})
