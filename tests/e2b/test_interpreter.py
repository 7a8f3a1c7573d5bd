"""What cells give, in each language, and the tools and libraries that E2B's users expect."""

import base64
import contextlib
import http.client
import json
import os
import time

import pytest

from support import wait_until
from support.e2b import E2bService

pytestmark = pytest.mark.slow
# These take ten seconds of processor time, and build a template at first.
heavy = pytest.mark.skipif(
    not os.environ.get("E2B_HEAVY"), reason="run: E2B_HEAVY=1 bin/test tests/e2b/test_interpreter.py"
)
INTERPRETER = {"E2b-Sandbox-Port": "49999"}
LIBRARIES = """aiohttp bs4 bokeh.plotting cv2 docx gensim imageio joblib kaleido librosa matplotlib nltk numba numpy
openpyxl orjson pandas PIL plotly pytest pytz requests scipy seaborn skimage sklearn soundfile spacy sympy textblob
tornado urllib3 xarray xlrd"""


@pytest.fixture(scope="module")
def server():
    with E2bService(interpreter=True) as started:
        yield started


class Cells:
    def __init__(self, server, sandbox):
        self.server, self.sandbox = server, sandbox

    def call(self, method, path, body=None):
        return self.server.envd(self.sandbox, method, path, body, INTERPRETER)

    def run(self, code, kind="result", **options):
        reply = self.call("POST", "/execute", {"code": code, **options})
        assert reply.status == 200, reply.raw
        events = [json.loads(line) for line in reply.raw.splitlines()]
        assert kind == "error" or all(event["type"] != "error" for event in events), events
        return [event for event in events if event["type"] == kind]

    def text(self, code, language="python", **options):
        return self.run(code, language=language, **options)[-1]["text"]


@pytest.fixture(scope="module")
def cells(server):
    with server.client().Sandbox.create("code-interpreter-v1", allow_internet_access=False) as sandbox:
        yield Cells(server, sandbox)


def test_contexts_are_listed_in_order_and_one_may_lie_in_roots_home(cells):
    made = cells.call("POST", "/contexts", {"language": "bash", "cwd": "/root"}).json
    listed = cells.call("GET", "/contexts").json
    assert [one["language"] for one in listed[:2]] == ["python", "javascript"] and listed[-1] == made
    assert cells.run("echo $PWD $(id -un)", "stdout", context_id=made["id"])[0]["text"] == "/root root\n"


def test_a_text_loses_one_pair_of_quotes(cells):
    assert [cells.text(code) for code in ("'a'", '"it\'s"', "'a\\n'", "['a']")] == ["a", "it's", "a\\n", "['a']"]
    assert [cells.text(code, "js") for code in ("'a'", "`'a'`", "'x'.repeat(20000)")] == ["a", "'a'", "x" * 20000]


def test_javascript_and_typescript_import(cells):
    cells.sandbox.files.write("own.mjs", "export default 1; export const two = 2;")
    code = "import one, { two as deux } from './own.mjs'\nimport * as path from 'node:path'\nimport 'fs'\n"
    assert cells.text(code + "path.join(`${one}`, `${deux}`, 'import x')", "js") == "1/2/import x"
    assert cells.text("export const three = deux + (await import('./own.mjs')).default; three", "js") == "3"
    assert cells.run("import 'nothing'", "error", language="js")[0]["value"].startswith("Cannot find package")
    cells.run("import { sep, type ParsedPath } from 'path'\nenum E { A = 7 }", language="ts")
    assert cells.text("const n: number = await Promise.resolve(E.A); sep + n", "ts") == "/7"
    assert cells.run("const n: = 1", "error", language="ts")[0]["name"] == "SyntaxError"


def test_images_pies_and_spreadsheets(cells):
    for code in ("Image.new('RGB', (4, 4)).save('dot.jpg')", "Image.open('dot.jpg').show()"):
        (result,) = cells.run("from PIL import Image\n" + code)
        assert base64.b64decode(result["png"]).startswith(b"\x89PNG")
    (pie,) = cells.run("import matplotlib.pyplot as p\np.pie([90, 10]);")
    assert [one["angle"] for one in pie["chart"]["elements"]] == [324, 36]
    assert (
        cells.text("import pandas as d\nd.DataFrame({'a': [7]}).to_excel('t.xlsx')\nint(d.read_excel('t.xlsx').a[0])")
        == "7"
    )


def test_the_tools_and_libraries_are_there(cells):
    tools = "npm yarn gh gcc g++ make wget jq"
    cells.sandbox.commands.run(f"set -e; for tool in {tools}; do $tool --version; done; ss -V; socat -V")
    missing = (
        f"from importlib.util import find_spec\n[n for n in {LIBRARIES.split()} if not find_spec(n.split('.')[0])]"
    )
    assert cells.text(missing) == "[]"
    refused = cells.call("POST", "/execute", {"code": "1", "language": "r"})
    assert refused.status == 404 and "use the code-interpreter-full template" in refused.json["message"]


def test_an_upload_is_seen_as_chmod_and_then_write(cells):
    files, seen = cells.sandbox.files, []
    files.write("watched/f", "longer")
    watch = files.watch_dir("watched")
    files.write("watched/f", "new")
    files.write("watched/g", "new")
    wait_until(
        lambda: seen.extend(f"{one.type.value} {one.name}" for one in watch.get_new_events()) or "write g" in seen
    )
    assert list(dict.fromkeys(seen)) == ["chmod f", "write f", "create g", "chmod g", "write g"]
    assert files.read("watched/f") == "new"


@heavy
def test_every_library_imports(cells):
    assert cells.text(f"import {', '.join(LIBRARIES.split())}\nnumba.njit(lambda n: n + 1)(1)") == "2"


@heavy
@pytest.mark.parametrize(
    ("language", "keep", "variable", "wrong", "forever", "form"),
    [
        ("r", 'x <- "é"; cat("said")', 'paste0(x, Sys.getenv("A"))', 'stop("bad")', "repeat {}", '[1] "{}"'),
        (
            "java",
            'String x = "é"; System.out.print("said");',
            'x + System.getProperty("A")',
            'throw new Error("bad");',
            "while (true) Thread.sleep(9);",
            "{}",
        ),
    ],
)
def test_r_and_java(server, language, keep, variable, wrong, forever, form):
    with server.client().Sandbox.create("code-interpreter-full", envs={"A": "1"}) as sandbox:
        cells = Cells(server, sandbox)
        assert [event["text"] for event in cells.run(keep, "stdout", language=language)] == ["said"]
        assert cells.text(variable, language, env_vars={"A": "2=3"}) == form.format("é2=3")
        assert cells.run(wrong, "error", language=language)[0]["value"] == "bad"
        assert len(cells.run("1 +* (", "error", language=language)) == 1
        body = json.dumps({"code": forever, "language": language})
        headers = {"X-Access-Token": sandbox._envd_access_token, **INTERPRETER}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.e2b_port)) as connection:
            connection.request("POST", "/execute", body, headers)
            assert b"number_of_executions" in connection.getresponse().readline()
            time.sleep(1)
        assert cells.text(variable, language) == form.format("é1")
        if language == "r":
            assert base64.b64decode(cells.run("plot(1:3)", language="r")[0]["png"]).startswith(b"\x89PNG")
