"""Runs the Relays that people are shown: in examples/, and in the guidance."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.model_server import Say
from support.relays import only_run, write_files

ROOT = Path(__file__).parents[2]
SHOWN_FILE = re.compile(r"^`([^`\n]+)`\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def example(name, tmp_path):
    return shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=shutil.ignore_patterns("runs"))


def extract(guidance, folder):
    files = SHOWN_FILE.findall(guidance)
    assert guidance.count("```") == 2 * len(dict(files)), "every block of code must be a named file, so that it is run"
    for taught in ["{{input.field}}", "{{steps.id.output.field}}", "set_output(", '"context_output": "result.json"']:
        assert taught in guidance
    assert "last reply persists by itself" in guidance
    assert "<%" not in guidance
    write_files(folder, dict(files))
    return folder


def test_the_relay_in_the_builder_guidance_runs_down_both_routes(cli, models, tmp_path):
    folder = extract(cli.run("guidance", "builder").stdout, tmp_path / "r")
    models.will(Say(calls=[("stock", {"item": "bolt"})]), '{"approved": false}')
    assert cli.result("relay", "run", folder, env=models.env()) == {"item": "bolt", "approved": False}
    assert models.requests[1].turns[0] == ("user", "Order: 400 x bolt")
    assert models.requests[1].turns[-1] == ("tool", '{"in_stock":950}')
    small = cli.result("relay", "run", folder, "--input", '{"item": "nut", "count": 3}', env=models.env())
    assert small == {"item": "nut", "approved": True}

    described = cli.run("guidance", "builder", folder).stdout
    assert "## This Relay: Order desk" in described
    assert "- `review` (agent): Review" in described and "May call `stock`" in described


def test_the_scripts_in_the_code_flow_guidance_run(cli, tmp_path):
    folder = extract(cli.run("guidance", "code-flow").stdout, tmp_path / "r")
    assert cli.result("relay", "run", folder) == {"words": 9, "commonest": [["the", 3], ["dog", 2]]}


@pytest.mark.parametrize(("name", "function"), [("builder", "order"), ("code-flow", "count")])
def test_the_guidances_relay_has_a_function_once_it_is_published(service, name, function):
    folder = extract(service.call("GET", f"/api/guidance/{name}").raw.decode(), service.docs / "Workflow" / name)
    relay = json.loads((folder / "workflow.json").read_text())["id"]
    assert service.call("POST", f"/api/relays/{relay}/releases").json["functions"] == [function]


def test_bank_reconciliation(cli, tmp_path):
    folder = example("bank-reconciliation", tmp_path)
    invoices = folder / "code/data/invoices.csv"
    invoices.write_bytes(b"\xef\xbb\xbf" + invoices.read_bytes().replace(b"\n", b"\r\n"))
    assert cli.result("relay", "run", folder) == {
        "outstanding": "1686.40",
        "overpaid": {"INV-1003": "3.80"},
        "unmatched": [{"date": "2026-03-18", "reference": "March order", "amount": "75.00"}],
        "reminders": [{"customer": "Kiln & Co, Ltd", "invoices": "INV-1002 INV-1004", "owed": "760.50"}],
    }
    reminders = (only_run(folder) / "execution/draft-reminders/reminders.csv").read_text(encoding="utf-8-sig")
    assert reminders == 'customer,invoices,owed\n"Kiln & Co, Ltd",INV-1002 INV-1004,760.50\n'


def test_support_triage(cli, models, tmp_path):
    reply = {"topic": "delivery", "urgent": True, "reply": "It is at the depot."}
    models.will(Say(calls=[("find_order", {"number": 5512})]), json.dumps(reply))
    result = cli.result("relay", "run", example("support-triage", tmp_path), env=models.env("anthropic"))
    assert result == {"team": "logistics", "answer_within_hours": 2, "draft": "It is at the depot."}
    (_, question), _, (_, order) = models.requests[1].turns
    assert "with card [card]." in question
    assert json.loads(order)["status"] == "held at the depot"


def test_the_server_offers_the_same_guidance(cli, service):
    reply = service.call("GET", "/api/guidance/code-flow")
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/markdown; charset=utf-8")
    assert reply.raw.decode() == cli.run("guidance", "code-flow").stdout
    assert b"{{steps.id.output.field}}" in service.call("GET", "/api/guidance/builder").raw
    assert service.call("GET", "/api/guidance/values.md").status == 404
    assert service.call("GET", "/api/guidance/builder", headers={"X-Workspace-Token": None}).status == 401


def test_sentiment_needs_no_key_on_a_server_of_ones_own(cli, models, tmp_path):
    models.will('{"sentiment": "positive"}')
    result = cli.result("relay", "run", example("sentiment", tmp_path), env={**models.env(), "OPENAI_API_KEY": ""})
    assert result == {"sentiment": "positive"}
    assert "authorization" not in models.requests[0].headers
    assert models.requests[0].body["response_format"]["json_schema"]["name"] == "verdict"
