from agentworks_output import get_output, set_output

TEAMS = {"delivery": "logistics", "refund": "billing", "other": "front desk"}

triage = get_output("triage")
set_output(
    {"team": TEAMS[triage["topic"]], "answer_within_hours": 2 if triage["urgent"] else 24, "draft": triage["reply"]}
)
