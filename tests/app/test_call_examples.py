"""The examples of docs/one-call.md, on the test tools' own pandas and matplotlib."""

import base64
import io
import json
import sys

import pandas
import pytest

from promises.shown import Shell, adapted
from support import ROOT, Service, require_root
from support.assistants import converse, on_stdio

EXAMPLE = ROOT / "examples/sales-report"
REPORT = {"total": 815, "best": "Zürich"}


@pytest.mark.slow
def test_a_table_goes_in_and_a_value_a_table_and_a_chart_come_out(folder):
    require_root()
    with Service("--python", sys.executable) as service:
        shell = Shell(folder, WORKSPACE_API_TOKEN=service.token)
        assert json.loads(shell.run(adapted("one-call: a sum, unreleased", {"8080": service.port})))["output"] == 42
        installed = {"8080": service.port, '"pandas", "matplotlib", "openpyxl"': ""}
        reply = json.loads(shell.run(adapted("one-call: a report, unreleased", installed)))
        summed = base64.b64encode(b"City, Total\nOslo,1\n,\nPorto,2\nTotal,3\n").decode()
        body = {"source": (EXAMPLE / "report.py").read_text(), "files": {"a.csv": summed}}
        assert "a row that is a sum" in service.call("POST", "/api/run", body).json["error"]["message"]
    files = {path: base64.b64decode(content) for path, content in reply["files"].items()}
    assert reply["output"] == REPORT and files.pop("chart-1.png").startswith(b"\x89PNG")
    assert files == {"by-city.csv": "city,total\nOslo,95\nPorto,340\nZürich,380\n".encode()}


@pytest.mark.slow
def test_an_assistant_sends_a_workbook_and_sees_the_chart(folder):
    require_root()
    configured = json.loads(adapted("README: an assistant, unreleased", {"/path/to/slotrun": ROOT}))["mcpServers"][
        "slotrun"
    ]
    workbook = io.BytesIO()
    pandas.read_csv(EXAMPLE / "sales.csv").to_excel(workbook, index=False)
    files = {"sales.xlsx": base64.b64encode(workbook.getvalue()).decode()}

    async def talk(client):
        assert [tool.name for tool in (await client.list_tools()).tools] == ["run_python"]
        return await client.call_tool("run_python", {"source": (EXAMPLE / "report.py").read_text(), "files": files})

    arguments = [*configured["args"], "--python", sys.executable, "--state-dir", folder]
    result = converse(on_stdio(configured["command"], arguments), talk)
    _, image = result.content
    assert result.structured_content["output"] == REPORT
    assert (image.mime_type, image.data) == ("image/png", result.structured_content["files"]["chart-1.png"])
