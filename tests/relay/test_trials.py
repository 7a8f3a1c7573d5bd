"""Mocks, the trial of one node, and the lists of runs."""

import json
import subprocess

from support.relay_api import new_relay
from support.relays import agent, branch, script, wait, write_files, write_relay

NUMBER = {"type": "number"}
LEAVES_A_FILE = """
path = os.environ["STEP_OUTPUT_DIR"] + "/deep/rows.csv"
os.mkdir(os.path.dirname(path))
open(path, "w").write("Zoë")
os.symlink("deep/rows.csv", os.environ["STEP_OUTPUT_DIR"] + "/latest")
set_output({"path": path, "luck": os.urandom(8).hex()})
"""
READS_IT = """
first = get_output("first")
copy = os.environ["STEP_EXECUTION_DIR"] + "/first/latest"
set_output([get_input(), first["luck"], open(first["path"]).read(), open(copy).read(), get_output("each")])
"""


def edit(folder, node, code):
    write_files(folder, {f"code/{node}/main.py": "import os\nfrom agentworks_output import *\n" + code})


def snapshot(folder):
    return subprocess.check_output(["find", folder, "-printf", "%p %s %m %U %T@ %C@\n"])


def test_mocks_stand_in_for_a_model_a_loop_and_a_secret_also_after_a_resume(cli, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("fetch", "set_output(os.environ['SECRET_API'])"),
        script("each", "sys.exit(1)", for_each="{{input.absent}}", output_schema=NUMBER),
        wait("approve"),
        agent("judge", "Well?", output_schema={"type": "object", "required": ["name"]}),
        script("end_of_it", "set_output([get_output(n) for n in ('fetch', 'each', 'approve', 'judge')])"),
        secrets=["API"],
    )
    (tmp_path / "judge.json").write_bytes('\ufeff{\r\n "name": "Zoë"\r\n}\r\n'.encode("utf-16-le"))
    mocks = ['fetch="a=b"', "each= [1, 12345678901234567890]", f"judge=@{tmp_path}/judge.json"]
    first = cli.run("relay", "run", folder, *(word for mock in mocks for word in ("--mock", mock)))
    assert first.returncode == 3 and "mocked" in first.stderr and "cannot run" not in first.stderr, first.stderr
    values = ["a=b", [1, 12345678901234567890], True, {"name": "Zoë"}]
    assert cli.result("relay", "resume", folder, "--answer", "true") == values
    shown = cli.result("relay", "show", folder, "--json")
    assert (shown["mocked"], shown["result"]) == (["fetch", "each", "judge"], values)


def test_a_wrong_mock_or_trial_is_refused_before_any_node_runs(cli, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("each", "set_output(1)", for_each="{{input.rows}}", output_schema=NUMBER),
        agent("judge", "Well?", output_schema=NUMBER),
    )
    for flags, words in {
        ("--mock", 'judge="high"'): "--mock judge: the value does not match output_schema",
        ("--mock", 'each=[1,"two"]'): "item 1 does not match",
        ("--mock", "jugde=1"): "did you mean 'judge'?",
        ("--only", "judge", "--from-run", "nope"): "has no run 'nope'",
    }.items():
        done = cli.run("relay", "run", folder, *flags)
        assert done.returncode == 2 and words in done.stderr, done.stderr
    assert not (folder / "runs").exists()


def test_a_failed_node_is_mended_and_tried_alone_and_its_run_stays_as_it_was(cli, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("first", LEAVES_A_FILE),
        script("each", "set_output(get_item() * 2)", for_each="{{input.rows}}"),
        branch("pick", "{{input.way}}", {"long": "third", "short": "last"}),
        script("third", "raise ValueError('too \\x1b[31mlate')"),
        script("fourth", "set_output(4)"),
        script("last", "set_output(get_output('third')[1])"),
    )
    given = {"rows": [1, 2], "way": "long"}
    assert cli.run("relay", "run", folder, "--input", json.dumps(given)).returncode == 1
    failed = cli.result("relay", "show", folder, "--json")
    run, steps = failed["run_id"], {step["step_id"]: step for step in failed["steps"]}
    assert (failed["status"], failed["input"], list(steps)) == ("failed", given, ["first", "each", "pick", "third"])
    assert "ValueError" in steps["third"]["error"] and steps["third"]["log"].endswith("logs/third/1.log")
    luck, before = steps["first"]["output"]["luck"], snapshot(folder / "runs" / run)

    def trial(node, *flags):
        return cli.run("relay", "run", folder, "--from-run", run, "--only", node, *flags)

    early = trial("fourth")
    assert early.returncode == 2 and "add --mock third=JSON" in early.stderr
    assert trial("pick").stdout == '"third"\n'
    edit(folder, "third", READS_IT)
    assert json.loads(trial("third", "--mock", "each=[7]").stdout) == [given, luck, "Zoë", "Zoë", [7]]
    again = trial("last")
    assert again.returncode == 1 and "LookupError" in again.stderr and "resume" not in again.stderr
    assert snapshot(folder / "runs" / run) == before

    listed = cli.result("relay", "runs", folder, "--json")["runs"]
    assert [entry.get("only") for entry in listed] == ["last", "third", "pick", None]
    assert listed[0]["from_run"] == listed[-1]["run_id"] == run
    table = cli.run("relay", "show", folder, "--run", run).stdout
    assert "[2,4]" in table and "route third" in table and "too late" in table and "\x1b" not in table
    assert cli.result("relay", "resume", folder) == luck, "the real run goes on, and not the newer trial that failed"

    write_files(folder, {"planning/plan.json": "{"})
    done = cli.run("relay", "runs", folder, "--limit", "2")
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [
        ["RUN", "STATUS"],
        [listed[0]["run_id"], "failed"],
        [listed[1]["run_id"], "completed"],
    ]
    assert "raise --limit" in done.stderr


def test_a_node_is_tried_on_a_served_run_with_its_users_artifact(cli, embedded_relay_server, tmp_path):
    server, cli.state_dir = embedded_relay_server, embedded_relay_server.state
    collects = {"collect_artifact": {"id": "tried", "path": "out"}}
    stores = "os.mkdir(out := os.environ['STEP_OUTPUT_DIR'] + '/out')\nopen(out + '/a', 'w').write(os.getcwd())\n"
    relay = new_relay(server, script("first", LEAVES_A_FILE), script("second", stores + "set_output(2)", **collects))
    relay = relay.as_user("author-a")
    server.call("PUT", "/api/artifacts/notes?filename=n.txt", b"old", user=relay.user)
    run = relay.start({"n": 1}, artifacts=[{"id": "notes"}])
    served = relay.end(run)
    server.call("PUT", "/api/artifacts/notes?filename=n.txt", b"new", user=relay.user)
    (listed,) = cli.result("relay", "runs", relay.folder, "--json")["runs"]
    assert (listed["run_id"], listed["version"], listed["user_id"]) == (run, "v1", relay.user)

    subprocess.run(["cp", "-r", relay.folder, tmp_path / "copy"], check=True)
    reads = "[open(path).read() for path in (get_output('first')['path'], artifact_path('notes') + '/n.txt')]"
    edit(tmp_path / "copy", "second", f"{stores}set_output([get_input(), *{reads}])")
    tried = cli.result("relay", "run", tmp_path / "copy", "--from-run", run, "--only", "second")
    assert tried == [{"n": 1}, "Zoë", "old"]
    assert relay.get(run) == served and relay.listed() == [run]
    assert server.call("GET", "/api/artifacts/tried", user=relay.user).json["version"] == 1
