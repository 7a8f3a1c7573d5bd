import hashlib

from support.relays import agent, branch, script, write_files, write_relay

READ = """
from agentworks_output import artifact_path
def read(name):
    return open(artifact_path(name) + "/data.txt").read()
"""
APPEND = f"""{READ}
os.mkdir(os.environ["STEP_OUTPUT_DIR"] + "/out")
open(os.environ["STEP_OUTPUT_DIR"] + "/out/data.txt", "w").write(read("rows") + "+")
"""
PASS_ON = {"artifacts": [{"id": "rows"}], "collect_artifact": {"id": "rows", "path": "out"}}


def put(cli, tmp_path, name, content):
    write_files(tmp_path / name, {"data.txt": content})
    return cli.result("artifact", "put", tmp_path / name, "--id", name)["version"]


def test_one_nodes_folder_is_the_next_ones_input_and_a_resume_sees_the_same_versions(cli, tmp_path):
    both = {"artifacts": [{"id": "rows"}, {"id": "rates"}]}
    last = f"""{READ}
assert os.path.exists(os.environ["WORKFLOW_CODE_ROOT"] + "/mended")
set_output([read("rows"), read("rates")])
"""
    relay = write_relay(
        tmp_path / "relay",
        script("first", APPEND, **PASS_ON),
        script("second", APPEND, **PASS_ON),
        script("last", last, **both),
    )
    put(cli, tmp_path, "rows", "seed")
    put(cli, tmp_path, "rates", "old rates")
    assert cli.run("relay", "run", relay).returncode == 1

    assert put(cli, tmp_path, "rows", "another run's") == 4
    put(cli, tmp_path, "rates", "new rates")
    (relay / "code/mended").touch()
    assert cli.result("relay", "resume", relay) == ["seed++", "old rates"]
    assert "loading artifact rows:3" in next(relay.glob("runs/*/logs/last/2.log")).read_text()
    assert cli.result("relay", "run", relay) == ["another run's++", "new rates"]


def test_a_node_gets_a_payload_unpacked(cli, tmp_path):
    asked = [{"id": "rows", "unpack": True}]
    relay = write_relay(tmp_path / "relay", script("only", READ + "set_output(read('rows'))", artifacts=asked))
    put(cli, tmp_path, "rows", '{"files":[{"path":"data.txt","content":"unpacked"}]}')

    assert cli.result("relay", "run", relay) == "unpacked"


def test_a_retry_does_not_load_what_its_failed_attempt_collected(cli, tmp_path):
    never_fits = {"output_schema": {"type": "number"}, "retry": {"max_attempts": 2, "backoff_seconds": 0}}
    relay = write_relay(tmp_path / "relay", script("only", APPEND + "set_output('text')", **PASS_ON, **never_fits))
    put(cli, tmp_path, "rows", "seed")

    assert cli.run("relay", "run", relay).returncode == 1
    logs = [log.read_text() for log in relay.glob("runs/*/logs/only/*.log")]
    assert ["loading artifact rows:1" in log for log in logs] == [True, True]
    # A node that runs again, as after a crash, and leaves the same files makes no second version.
    assert ["collected artifact rows:2" in log for log in logs] == [True, True]


def test_a_missing_or_damaged_artifact_fails_its_node_at_once(cli, tmp_path):
    relay = write_relay(tmp_path / "relay", script("only", APPEND, **PASS_ON, retry={"max_attempts": 3}))
    assert "node 'only' failed: there is no artifact 'rows'" in cli.run("relay", "run", relay).stderr

    put(cli, tmp_path, "rows", "seed")
    next(cli.state_dir.rglob(hashlib.sha256(b"seed").hexdigest())).write_text("sown")
    assert "'data.txt' in rows:1 no longer matches its digest" in cli.run("relay", "run", relay).stderr
    assert [log.name for log in relay.glob("runs/*/logs/only/*")] == ["1.log", "1.log"]


def test_check_refuses_the_fields_where_they_cannot_work(cli, tmp_path):
    relay = write_relay(
        tmp_path / "relay",
        script("absolute", "", collect_artifact={"id": "x", "path": "/etc"}, artifacts=[{"id": "a b"}]),
        agent("ask", "Hello", tools=[script("tool", "", **PASS_ON)]),
        branch("choose", "{{input.a}}", {"a": "last", "b": "other"}, artifacts=[]),
        script("other", "", collect_artifact={"id": "x", "path": "../absolute"}),
        script("last", ""),
    )
    report = cli.run("relay", "check", relay).stderr

    for words in ("it is absolute", "not an artifact id", "not for tools", "only for scripts", "holds '..'"):
        assert words in report
