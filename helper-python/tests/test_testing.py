import os
import sys

import pytest
from agentworks_output.testing import run_step


def step(folder, name, code, **modules):
    home = folder / "code" / name
    home.mkdir(parents=True)
    for module, text in modules.items():
        (home / f"{module}.py").write_text(text)
    # As Notepad saves it.
    (home / "main.py").write_text(
        "import os, sys\nfrom agentworks_output import *\n" + code, "utf-8-sig", newline="\r\n"
    )
    return home / "main.py"


def test_a_step_gets_all_that_a_runner_gives_and_changes_nothing_of_the_test(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET_REAL", "hunter2")
    (tmp_path / "mail").mkdir()
    (tmp_path / "mail/a.txt").write_text("hello")
    main = step(
        tmp_path,
        "report",
        """
paths = [artifact_path("mail") + "/a.txt", artifact_path("one") + "/a.txt", artifact_path("@local/x") + "/d/b.txt"]
texts = [open(path, encoding="utf-8").read() for path in [*paths, os.environ["STEP_EXECUTION_DIR"] + "/load/r.csv"]]
os.remove(paths[0])
open(os.environ["STEP_OUTPUT_DIR"] + "/made.txt", "w").write("Zoë")
seen = os.getenv("VAR_REGION"), os.getenv("SECRET_REAL"), sys.argv[1:], os.path.basename(os.getcwd())
set_output([get_input(), get_item(), get_output("load"), texts, seen])
sys.exit(0)
""",
    )
    before = dict(os.environ), os.getcwd(), sys.path[:], sys.argv[:]
    done = run_step(
        main,
        input=None,
        item=(1, 2),
        outputs={"load": 10**30},
        files={"load/r.csv": b"1,2"},
        artifacts={"mail": tmp_path / "mail", "one": tmp_path / "mail/a.txt", "@local/x": {"d/b.txt": "é"}},
        env={"VAR_REGION": "eu"},
        args=["-v"],
    )
    assert done.value == [None, [1, 2], 10**30, ["hello", "hello", "é", "1,2"], ["eu", None, ["-v"], "report"]]
    assert done.files["made.txt"] == "Zoë".encode() and (tmp_path / "mail/a.txt").exists()
    assert (dict(os.environ), os.getcwd(), sys.path, sys.argv) == before


def test_each_step_has_its_own_modules_and_the_shared_ones_afresh(tmp_path):
    code = "import rules, shared.count\nshared.count.calls += 1\nset_output([rules.NAME, shared.count.calls])"
    steps = [step(tmp_path, name, code, rules=f"NAME = {name!r}") for name in "ab"]
    (tmp_path / "code/shared").mkdir()
    (tmp_path / "code/shared/count.py").write_text("calls = 0")
    assert [run_step(main).value for main in steps] == [["a", 1], ["b", 1]]
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("code", "given", "error", "words"),
    [
        ("set_output(1); 1 / 0", {}, ZeroDivisionError, "zero"),
        ("set_output(1); sys.exit(3)", {}, SystemExit, "3"),
        ("pass", {}, LookupError, "set no value"),
        ("get_input()", {}, LookupError, "no input"),
        ("get_output('lod')", {"outputs": {"load": 1}}, LookupError, "there are: 'load'"),
        ("pass", {"input": {"when": {1}}}, TypeError, "JSON cannot hold"),
        ("pass", {"artifacts": {"a": {"../b": ""}}}, ValueError, "leaves its folder"),
    ],
)
def test_a_failure_reaches_the_test(tmp_path, code, given, error, words):
    folder = os.getcwd()
    with pytest.raises(error, match=words):
        _ = run_step(step(tmp_path, "s", code), **given).value
    assert os.getcwd() == folder and "STEP_OUTPUT_DIR" not in os.environ
