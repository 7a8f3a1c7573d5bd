from agentworks_output import get_output, set_output

set_output(round(get_output("total")["total"] / 10, 2))
