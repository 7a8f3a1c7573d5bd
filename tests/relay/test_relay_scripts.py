import json
import os
import pty
import socket
import subprocess

from support.relays import branch, only_run, script, write_files, write_relay


def test_init_writes_a_relay_that_runs_at_once_and_replaces_nothing(cli, tmp_path):
    folder = tmp_path / "Café orders: 1"
    assert cli.run("relay", "init", folder).returncode == 0
    done = cli.run("relay", "run", folder)
    assert (done.returncode, done.stdout) == (0, '{"customer":"Example Ltd","due":112.5}\n'), done.stderr
    assert "\x1b" not in done.stderr
    states = [line.split()[:2] for line in done.stderr.splitlines()]
    assert [node for node, state in states if state == "done"] == ["total", "by-size", "discount", "invoice"]

    (folder / "code/total/main.py").write_text("# mine")
    again = cli.run("relay", "init", folder)
    assert again.returncode == 2 and "exists already" in again.stderr
    assert (folder / "code/total/main.py").read_text() == "# mine"


def test_a_terminal_gets_a_live_line_and_stdout_only_the_result(cli, tmp_path):
    folder = write_relay(tmp_path / "r", script("slow", "time.sleep(0.6); set_output(1)"))
    ours, theirs = pty.openpty()
    process = cli.start("relay", "run", folder, stderr=theirs, stdout=subprocess.PIPE, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"completed" not in shown:
            shown += terminal.read(4096)
        assert process.stdout.read() == "1\n"
    frames = shown.decode().split("\r\x1b[K")
    assert sum("running" in frame for frame in frames) >= 2
    assert "done" in frames[-1]


def test_a_script_gets_its_arguments_and_environment_and_nothing_more(cli, tmp_path):
    probe = """
        import shared, socket, vendored
        from pathlib import Path

        def allowed(action):
            try:
                action()
                return True
            except OSError:
                return False

        env = os.environ
        first = Path(env["STEP_EXECUTION_DIR"], "first")
        set_output({
            "argv": sys.argv[1:], "cwd": os.getcwd(), "modules": [shared.NAME, vendored.NAME],
            "env": {name: env.get(name) for name in get_input()["names"]},
            "input_file": json.load(open(env["WORKFLOW_TRIGGER_INPUT_FILE"])) == json.loads(env["VAR_INPUT"]),
            "table": open(sys.argv[2]).read(), "first": get_output("first"),
            "may": {
                "write code": allowed(lambda: open("new.py", "w")),
                "write earlier": allowed(lambda: open(first / "result.json", "w")),
                "write beside": allowed(lambda: os.mkdir(first.parent / "new")),
                "read other run": allowed(lambda: open(get_input()["other"])),
                "read manifest": allowed(lambda: open("../../workflow.json")),
                "connect": allowed(lambda: socket.create_connection(("127.0.0.1", get_input()["port"]), 5)),
            },
        })
    """
    first = """
        import socket
        socket.create_connection(("127.0.0.1", get_input()["port"]), 5).close()
        open(os.environ["STEP_OUTPUT_DIR"] + "/table.csv", "w").write("a,b")
        open(os.environ["STEP_OUTPUT_DIR"] + "/result.json", "w").write('"by hand"')
    """
    folder = write_relay(
        tmp_path / "a:b é",
        script("first", first, context_output="result.json, table.csv", allow_hosts=["127.0.0.1"]),
        script("silent", "print('no value')"),
        script("probe", probe, context_dependencies=["first", "table.csv", "x/y"], deny_network=True),
        variables={"REGION": "eu west"},
        secrets=["GIVEN"],
        files={
            "code/shared.py": "NAME = 'shared'",
            ".sandbox-cache/python-packages/vendored.py": "NAME = 'vendored'",
            "runs/other/execution/first/result.json": "1",
        },
    )
    names = ["VAR_REGION", "SECRET_GIVEN", "SECRET_OTHER", "OPENAI_API_KEY", "RUN_FOLDER", "STEP_OUTPUT_DIR"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        other = folder / "runs/other/execution/first/result.json"
        given = {"names": names, "other": str(other), "port": server.getsockname()[1]}
        env = {"SECRET_GIVEN": "s3cret", "SECRET_OTHER": "not yours", "OPENAI_API_KEY": "sk-not-yours"}
        result = cli.result("relay", "run", folder, "--input", json.dumps(given), env=env)
    (run,) = (folder / "runs").glob("2*")
    execution = run / "execution"
    assert result.pop("may") == dict.fromkeys(
        ["write code", "write earlier", "write beside", "read other run", "read manifest", "connect"], False
    )
    assert result == {
        "argv": [f"{execution}/first/result.json", f"{execution}/first/table.csv", "x/y"],
        "cwd": f"{folder}/code/probe",
        "modules": ["shared", "vendored"],
        "env": dict(zip(names, ["eu west", "s3cret", None, None, str(run), f"{execution}/probe"], strict=True)),
        "input_file": True,
        "table": "a,b",
        "first": "by hand",
    }
    assert (run / "logs/silent/1.log").read_text() == "no value\n"


def test_five_megabytes_pass_as_input_and_between_scripts(cli, tmp_path):
    text = "0123456789é" * 450_000
    (tmp_path / "input.json").write_text(json.dumps({"text": text}))
    folder = write_relay(
        tmp_path / "r",
        script("big", "assert 'VAR_INPUT' not in os.environ; set_output(get_input()['text'])"),
        script("reverse", "set_output(get_output('big')[::-1])"),
    )
    assert cli.result("relay", "run", folder, "--input", f"@{tmp_path}/input.json") == text[::-1]


def test_a_retry_inherits_nothing_and_each_kind_of_failure_is_named(cli, tmp_path):
    flaky = """
        out = os.environ["STEP_OUTPUT_DIR"]
        assert os.listdir(out) == [], os.listdir(out)
        os.makedirs(out + "/closed/deep"); os.chmod(out + "/closed", 0)
        import socket
        attempt = socket.create_connection(("127.0.0.1", get_input())).recv(1)
        if attempt == b"1":
            set_output({"n": 1}); raise ValueError("first try")
        if attempt == b"2":
            set_output({"n": 2}); time.sleep(600)
        if attempt == b"3":
            set_output({"n": "three"})
        if attempt == b"4":
            open(out + "/result.json", "w").write("{broken")
        print("the last words")
    """
    schema = {"properties": {"n": {"type": "integer"}}}
    retry = {"max_attempts": 5, "backoff_seconds": 0.01}
    folder = write_relay(
        tmp_path / "r",
        script("flaky", flaky, retry=retry, timeout_seconds=3, output_schema=schema, allow_hosts=["127.0.0.1"]),
        script("after", "set_output('ran')"),
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = server.getsockname()[1]
        run = cli.start("relay", "run", folder, "--input", port, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for attempt in b"12345":
            with server.accept()[0] as connection:
                connection.send(bytes([attempt]))
        stdout, stderr = run.communicate(timeout=60)
    assert (run.returncode, stdout) == (1, "")
    for expected in [
        "exited with code 1: ValueError: first try; next attempt in 10 ms",
        "timed out after 3 s",
        "$.n: string found, integer expected; next attempt in 40 ms",
        "line 1, column 2",
        "node 'flaky' failed: the output does not match output_schema: there is none",
        "the last words",
    ]:
        assert expected in stderr
    assert not (only_run(folder) / "execution/after").exists()


def test_a_branch_names_the_value_or_the_keys_when_it_cannot_choose(cli, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("echo", "set_output(get_input())"),
        branch("first", "{{steps.echo.output.size}}", {"2": "second", "0": "last"}, default_route_id="second"),
        branch("second", "{{steps.echo.output.size}}", {"1": "other", "2": "last"}),
        script("other", "set_output(1)"),
        script("last", "set_output(2)"),
    )
    unmatched = cli.run("relay", "run", folder, "--input", '{"size": null}')
    assert unmatched.returncode == 1
    assert "node 'second' failed: no case matches the value \"null\"" in unmatched.stderr
    mistyped = cli.run("relay", "run", folder, "--input", '{"sise": 2, "colour": 1}')
    assert "node 'first' failed" in mistyped.stderr
    assert "steps.echo.output has no 'size'; its keys are colour, sise" in mistyped.stderr


def test_all_problems_come_at_once_before_any_node_runs(cli, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("one", "set_output(1)", next_step_id="tow"),
        script("two", "set_output((2"),
        files={"code/lib/shared.py": "x = 1\n  y = 2\n", "code/fine.py": "\ufeffraise SystemExit('never run')\r\n"},
    )
    write_files(folder, {"variables/variables.json": '{"variables": [],\n}'})
    for command in ["check", "run"]:
        refused = cli.run("relay", command, folder)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert "has 4 problems" in refused.stderr
        assert "$.steps[0].next_step_id: there is no node 'tow'; use one of: one, two" in refused.stderr
        assert "variables/variables.json:1:17: a comma stands before '}'; remove the comma" in refused.stderr
        assert "code/two/main.py:3:" in refused.stderr
        assert "code/lib/shared.py:2:2: IndentationError" in refused.stderr
    assert not (folder / "runs").exists()
