"""The helper in real subprocesses, with no runner around it."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[1]


@pytest.fixture
def run(tmp_path):
    def run(source, *, env=None, umask=0o022):
        return subprocess.run(
            [sys.executable, "-B", "-c", "from agentworks_output import *\n" + source],
            env={"PYTHONPATH": str(PROJECT), "STEP_OUTPUT_DIR": str(tmp_path), "LC_ALL": "C.UTF-8", **(env or {})},
            cwd=tmp_path,
            umask=umask,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def left_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("{'ok': True}", '{"ok":true}'),
        ("{'z': [{'größe': '雪 🙂'}, None], 'a': ()}", '{"z":[{"größe":"雪 🙂"},null],"a":[]}'),
        ("{1: 1, 2.5: 2, False: 3, None: 4, 'x1': 5}", '{"1":1,"2.5":2,"false":3,"null":4,"x1":5}'),
        ("[10**40, -0.0, 1.0, 1e22]", "[1" + "0" * 40 + ",-0.0,1.0,1e+22]"),
        ("'NaN \\0 \"q\"'", '"NaN \\u0000 \\"q\\""'),
        ("None", "null"),
        ("[[1]] * 2", "[[1],[1]]"),
    ],
)
def test_writes_compact_utf8(run, tmp_path, value, text):
    assert run(f"set_output({value})").stderr == ""
    assert left_in(tmp_path) == {"result.json": text}


@pytest.mark.parametrize("umask", [0, 0o077, 0o777])
def test_the_last_call_wins_with_mode_0660(run, tmp_path, umask):
    run("set_output('a long first value'); set_output(2)", umask=umask)
    assert left_in(tmp_path) == {"result.json": "2"}
    assert (tmp_path / "result.json").stat().st_mode & 0o7777 == 0o660


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("{'a': [0, float('nan')]}", 'ValueError: value["a"][1] is nan'),
        ("float('inf')", "ValueError: value is inf"),
        ("[float('-inf')]", "ValueError: value[0] is -inf"),
        ("{float('nan'): 1}", "ValueError: a key of value is nan"),
        ("{'r': [{'due': __import__('datetime').date.min}]}", 'TypeError: value["r"][0]["due"] is a datetime.date'),
        ("{3: {1, 2}}", "TypeError: value[3] is a set, which JSON cannot hold; use sorted"),
        ("object()", "TypeError: value is a object"),
        ("{(1, 2): 0}", "TypeError: value has a key that is a tuple"),
        ("['\\udc80']", "ValueError: value[0] holds a lone surrogate, U+DC80"),
        ("{'\\ud800': 1}", "ValueError: a key of value holds a lone surrogate"),
        ("(lambda a: a.append({'up': a}) or a)([])", 'ValueError: value[0]["up"] is value again, a cycle'),
        ("[10**5000]", "ValueError: value[0] is an integer with more digits"),
        ("[{1: 'a', '1': 'b'}]", "ValueError: value[0] has the keys 1 and '1'"),
        ("{'true': 0, True: 1}", "ValueError: value has the keys 'true' and True"),
        ("{None: 0, 'null': 1}", "ValueError: value has the keys None and 'null'"),
        ("{1.5: 0, '1.5': 1}", "ValueError: value has the keys 1.5 and '1.5'"),
        ("__import__('functools').reduce(lambda a, _: [a], range(10**5), [])", "ValueError: value is nested too"),
        ("[set()], default=lambda _: float('nan')", "ValueError: value[0] is nan"),
        ("[set()], default=lambda _: int('x')", "ValueError: invalid literal"),
    ],
)
def test_a_refused_value_names_its_place_and_keeps_the_earlier_one(run, tmp_path, value, error):
    failed = run(f"set_output('earlier')\nset_output({value})")
    assert failed.stderr.splitlines()[-1].startswith(error)
    assert failed.stderr.count("Traceback") == 1
    assert left_in(tmp_path) == {"result.json": '"earlier"'}


def test_default_converts_unknown_objects(run, tmp_path):
    run("set_output({'s': {2, 1}}, default=sorted)")
    assert left_in(tmp_path) == {"result.json": '{"s":[1,2]}'}


@pytest.mark.parametrize("folder", ["", "relative", "."])
def test_the_folder_has_to_be_absolute(run, tmp_path, folder):
    assert "RuntimeError: STEP_OUTPUT_DIR" in run("set_output(1)", env={"STEP_OUTPUT_DIR": folder}).stderr
    assert left_in(tmp_path) == {}


def test_the_folder_is_read_at_each_call_and_never_made(run, tmp_path):
    failed = run("import os; os.environ['STEP_OUTPUT_DIR'] += '/absent'; set_output(1)")
    assert failed.stderr.splitlines()[-1].startswith("FileNotFoundError")
    assert left_in(tmp_path) == {}


@pytest.mark.parametrize(
    "sabotage",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
        "import os; os.fsync = lambda _: os.fstat(-1)",
        "import os; os.replace = lambda *_: os.fstat(-1)",
    ],
)
def test_a_write_failure_propagates_and_leaves_no_draft(run, tmp_path, sabotage):
    failed = run(f"set_output('earlier')\n{sabotage}\nset_output('x' * 1000)")
    assert failed.stderr.splitlines()[-1].startswith("OSError")
    assert left_in(tmp_path) == {"result.json": '"earlier"'}


def test_a_reader_always_sees_one_whole_value(run, tmp_path):
    done = run(
        "import json, os, threading\n"
        "set_output(['a'] * 5000)\n"
        "child = os.fork()\n"
        "writers = [threading.Thread(target=lambda c=c: [set_output([c] * 5000) for _ in range(20)]) for c in 'xyz']\n"
        "for writer in writers: writer.start()\n"
        "while any(writer.is_alive() for writer in writers):\n"
        "    value = json.load(open('result.json'))\n"
        "    assert len(value) == 5000 and len(set(value)) == 1\n"
        "if child: assert os.waitpid(child, 0)[1] == 0"
    )
    assert (done.returncode, done.stderr, list(left_in(tmp_path))) == (0, "", ["result.json"])


def test_a_steps_own_modules_cannot_break_it(run, tmp_path):
    for name in ("json", "random", "token", "re", "enum", "tempfile", "typing", "types", "__future__"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    assert run("set_output({1: get_input()})", env={"VAR_INPUT": "[2]"}).returncode == 0
    assert (tmp_path / "result.json").read_text() == '{"1":[2]}'


def test_it_imports_nothing_but_the_encoder(tmp_path):
    source = "import os, sys; old = {*sys.modules}; import agentworks_output as a; a.set_output([{1}], default=list)\n"
    command = [sys.executable, "-BSc", source + "print(*sorted({*sys.modules} - old))"]
    env = {"PYTHONPATH": str(PROJECT), "STEP_OUTPUT_DIR": str(tmp_path)}
    assert subprocess.check_output(command, env=env, text=True) == "_json agentworks_output\n"


def test_works_without_the_c_accelerator(run, tmp_path):
    run("import agentworks_output as a; a._json = None; set_output({1: get_input()})", env={"VAR_INPUT": '"é"'})
    assert left_in(tmp_path) == {"result.json": '{"1":"é"}'}


def test_input_comes_from_the_variable_or_the_trigger_file(run, tmp_path):
    (tmp_path / "in.json").write_bytes(b'\xef\xbb\xbf{"id": 9223372036854775809}\r\n')
    assert run("print(get_input())", env={"VAR_INPUT": " null "}).stdout == "None\n"
    by_file = run("print(get_input())", env={"WORKFLOW_TRIGGER_INPUT_FILE": "in.json"})
    assert by_file.stdout == "{'id': 9223372036854775809}\n"
    assert "line 1 column 4" in run("get_input()", env={"VAR_INPUT": "[1,]"}).stderr
    assert "LookupError: this run has no input" in run("get_input()").stderr
    assert "is named 'a'; there are none" in run("get_output('a')").stderr


@pytest.mark.slow
def test_the_wheel_holds_the_one_source_and_its_type_marker(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PROJECT]
    subprocess.run(command, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as content:
        source = "agentworks_output/__init__.py"
        assert content.read(source) == (PROJECT / source).read_bytes()
        for name in ("py.typed", "testing.py", "client/__init__.py"):
            assert f"agentworks_output/{name}" in content.namelist()
    env = {**os.environ, "PYTHONPATH": str(wheel), "STEP_OUTPUT_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", "import agentworks_output as a; a.set_output([1])"], env=env, check=True)
    assert json.loads((tmp_path / "result.json").read_text()) == [1]
