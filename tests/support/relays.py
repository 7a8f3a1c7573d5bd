"""Writes Relay folders for tests."""

import json
import textwrap

PRELUDE = "import json, os, sys, time\nfrom agentworks_output import get_input, get_item, get_output, set_output\n"


def script(node_id, code, **fields):
    node = {"type": "regular", "id": node_id, "title": node_id, "script_only": True, "context_output": "result.json"}
    return {**node, "code": code, **fields}


def agent(node_id, *messages, system="Answer in JSON.", tools=(), **fields):
    return {
        "type": "message_sequence",
        "id": node_id,
        "authored_prompt": True,
        "system_prompt": system,
        "items": [{"id": f"m{n}", "type": "user_message", "message": text} for n, text in enumerate(messages)],
        "predefined_routes": [{"route_id": tool["id"], "sub_agent_step": tool} for tool in tools],
        **fields,
    }


def wait(node_id, prompt="Go on?", **fields):
    return {"type": "wait", "id": node_id, "prompt": prompt, **fields}


def branch(node_id, value, cases, **fields):
    """`cases` leads from text to a node; each route is named after its node."""
    routes = [{"route_id": target, "next_step_id": target} for target in dict.fromkeys(cases.values())]
    return {"type": "branch", "id": node_id, "value_path": value, "value_cases": cases, "routes": routes, **fields}


def write_relay(folder, *nodes, variables=None, secrets=(), files=None, schedules=(), inputs=()):
    """Each node leads to the one after it unless it says otherwise, and the last is the output node."""
    following = [node["id"] for node in nodes[1:]] + ["end"]
    steps = [{"next_step_id": target, **node} for node, target in zip(nodes, following, strict=True)]
    manifest = {
        "id": folder.name,
        "kind": "relay",
        "code_layout_version": 1,
        "relay_output_step_id": nodes[-1]["id"],
        "capabilities": {"selected_secrets": list(secrets)},
        "schedules": [
            {"kind": "function", "enabled": True, "function": {"name": "run", "inputs": list(inputs)}},
            *({"enabled": True} | entry for entry in schedules),
        ],
    }
    contents = {
        "workflow.json": manifest,
        "planning/plan.json": {"steps": steps},
        "variables/variables.json": {"variables": [{"name": k, "value": v} for k, v in (variables or {}).items()]},
    }
    tools = [route["sub_agent_step"] for node in nodes for route in node.get("predefined_routes", [])]
    for node in [*nodes, *tools]:
        if "code" in node:
            contents[f"code/{node['id']}/main.py"] = PRELUDE + textwrap.dedent(node["code"])
    write_files(folder, {**contents, **(files or {})})
    return folder


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), encoding="utf-8")


def only_run(folder):
    (run,) = (folder / "runs").iterdir()
    return run
