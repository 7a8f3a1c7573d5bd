"""Makes the compatibility manifest from what the pinned clients export and what they did in passing scenarios."""

import json
import re
from collections import defaultdict

from support import ROOT
from support.e2b import CLIENTS as LOCKS

CLIENTS = ("sync", "async", "typescript")
MANIFEST, PAGE = ROOT / "docs/e2b-manifest.json", ROOT / "docs/e2b.md"
UNSUPPORTED = {
    r"(?i)from_?(aws|gcp)": "AWS and GCP logins",
    r"Mcp|_mcp_": "the MCP gateway",
    r"DevContainer": "dev containers",
}
# Of `Template`, only these call the server. The rest write a recipe.
CALLS = r"Template\.(build|get|(alias)?_?[eE]xists|assign|remove_?[tT]ags)"
# What no client call reaches, with the test of e2b/test_protocol.py that proves it or the reason that none does.
PROTOCOL = {
    "Connect over Protobuf": "test_connect_over_protobuf",
    "HTTP/2, with TLS and without": "test_http2",
    "CORS preflight": "test_cors_preflight",
    "envd `/metrics` and `/envs`": "test_envd_metrics_and_envs",
    "WebSocket to a sandbox's port": "test_websocket",
    "Keepalives on streams": "test_keepalives",
    "Logs, v1 and v2": "test_logs",
    "Refreshes, the v1 list, metrics of many sandboxes": "test_routes_that_the_clients_lack",
    "Forks, secrets and `StreamInput`": "test_the_newest_client",
    "envd `/init`": None,
    "Compressed Connect envelopes": None,
    "IPv6 in `allowOut` and `denyOut`; `dnsServers`, `egressProxy` and `iam`": None,
    "Memory in snapshots, forks and templates": None,
}


def _status(name, report):
    if reason := next((reason for pattern, reason in UNSUPPORTED.items() if re.search(pattern, name)), None):
        return f"unsupported: {reason}"
    if name.startswith("Template.") and not re.match(CALLS, name):
        return "client only"
    # The scenario with the fewest operations is the one that is most about this one.
    users = [
        (len(run["used"]), scenario) for scenario, run in report["scenarios"].items() if name in run.get("used", ())
    ]
    return f"proven: {min(users)[1]}" if users else "unproven"


def _export_status(name, reports, operations):
    """A class of operations is as good as they are. A type or a constant involves no server."""
    own = [
        status
        for listed in operations
        for key, status in listed.items()
        if key.split(".")[0] == name.removeprefix("Async")
    ]
    status = min(_status(name, report) for report in reports)
    if status != "unproven":
        return status
    if own:
        return "see its operations"
    return "unproven" if name.endswith(("Exception", "Error")) and name != "ExecutionError" else "client only"


def _packages():
    python = dict(re.findall(r"^(e2b\S*)==(\S+)", (LOCKS / "pinned/requirements.txt").read_text(), re.M))
    locked = json.loads((LOCKS / "pinned/package-lock.json").read_text())["packages"]
    npm = {name: locked[f"node_modules/{name}"]["version"] for name in ("e2b", "@e2b/code-interpreter")}
    return {"pypi": python, "npm": npm, "digests": str((LOCKS / "pinned").relative_to(ROOT))}


def generate(reports):
    operations = {
        client: {name: _status(name, report) for name in report["operations"]} for client, report in reports.items()
    }
    exports = {
        language: {
            name: _export_status(name, [reports[one] for one in clients], [operations[one] for one in clients])
            for name in reports[clients[0]]["exports"]
        }
        for language, clients in {"python": CLIENTS[:2], "typescript": CLIENTS[2:]}.items()
    }
    tests = (ROOT / "tests/e2b/test_protocol.py").read_text()
    assert all(f"def {test}(" in tests for test in PROTOCOL.values() if test)
    protocol = {name: f"proven: {test}" if test else "unsupported" for name, test in PROTOCOL.items()}
    statuses = [status for table in (*operations.values(), *exports.values(), protocol) for status in table.values()]
    return {
        "format": 1,
        "full_compatibility": not any(status.startswith(("unproven", "unsupported")) for status in statuses),
        "packages": _packages(),
        "operations": operations,
        "protocol": protocol,
        "exports": exports,
    }


def _tables(manifest):
    groups = defaultdict(lambda: defaultdict(dict))
    for client, operations in manifest["operations"].items():
        for name, status in operations.items():
            groups[name.split(".")[0]][client][name.split(".")[1]] = status
    lines = ["| Operations proven | Python sync | Python async | TypeScript | The rest |", "|---|---|---|---|---|"]
    for group, clients in sorted(groups.items()):
        counts = [
            f"{sum(one.startswith('proven') for one in clients[client].values())} of {len(clients[client])}"
            for client in CLIENTS
        ]
        rest = {one for listed in clients.values() for one in listed.values() if not one.startswith("proven")}
        lines.append(f"| `{group}` | {' | '.join(counts)} | {'; '.join(sorted(rest))} |")
    lines += ["", "| Protocol | Status |", "|---|---|"]
    lines += [f"| {name} | {status} |" for name, status in manifest["protocol"].items()]
    return "\n".join([*lines, "", f"`full_compatibility` is `{json.dumps(manifest['full_compatibility'])}`."])


def files(manifest):
    """What each generated file should hold."""
    start, end = "<!-- generated from e2b-manifest.json -->\n", "\n<!-- end of the generated part -->"
    before, _, rest = PAGE.read_text().partition(start)
    page = before + start + _tables(manifest) + end + rest.partition(end)[2]
    return {MANIFEST: json.dumps(manifest, indent=1) + "\n", PAGE: page}
