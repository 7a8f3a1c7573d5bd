import signal
import socket
import subprocess

import pytest

from support.relays import only_run, script, write_relay

# Each node tells the test that it is running, and waits for a word back.
CHECK_IN = """
import socket
with socket.create_connection(("127.0.0.1", get_input())) as test:
    test.sendall(os.path.basename(os.getcwd()).encode())
    test.recv(1)
"""
AT_DESK = ("--allow-host", "127.0.0.1")


@pytest.fixture
def desk():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def meet(desk, node):
    connection = desk.accept()[0]
    connection.settimeout(60)
    assert connection.recv(99).decode() == node
    return connection


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_cut_off_in_its_second_node_resumes_there(cli, tmp_path, desk, how):
    folder = write_relay(
        tmp_path / "r",
        script("one", CHECK_IN + "set_output(1)"),
        script(
            "two",
            "assert not os.listdir(os.environ['STEP_OUTPUT_DIR'])\nset_output('stale')" + CHECK_IN + "set_output(20)",
        ),
        script("three", CHECK_IN + "set_output(get_output('one') + get_output('two') + 300)"),
    )
    first = cli.start("relay", "run", folder, *AT_DESK, "--input", desk.getsockname()[1], stderr=subprocess.PIPE)
    meet(desk, "one").close()
    with meet(desk, "two") as second_node:
        if how == signal.SIGKILL:
            rival = cli.run("relay", "resume", folder)
            assert rival.returncode == 2 and "is still going" in rival.stderr
        first.send_signal(how)
        assert second_node.recv(1) == b"", "the script must die with the runner"
    assert how == signal.SIGKILL or "relay resume" in first.stderr.read()

    resumed = cli.start("relay", "resume", folder, *AT_DESK, stdout=subprocess.PIPE)
    meet(desk, "two").close()
    meet(desk, "three").close()
    assert resumed.communicate(timeout=60)[0] == "321\n"
    logs = only_run(folder) / "logs"
    assert sorted(str(log.relative_to(logs)) for log in logs.glob("*/*")) == [
        "one/1.log",
        "three/1.log",
        "two/1.log",
        "two/2.log",
    ]


def test_a_failed_run_resumes_with_mended_code_but_not_with_another_plan(cli, tmp_path):
    folder = write_relay(tmp_path / "r", script("one", "set_output(get_input())"), script("two", "1 / 0"))
    failed = cli.run("relay", "run", folder, "--input", "7")
    assert failed.returncode == 1
    assert "node 'two' failed: exited with code 1: ZeroDivisionError" in failed.stderr
    assert 'main.py", line 3' in failed.stderr
    older = only_run(folder).name
    assert cli.run("relay", "run", folder, "--input", "8").returncode == 1

    (folder / "code/two/main.py").write_text("from agentworks_output import *\nset_output(get_output('one'))")
    plan = folder / "planning/plan.json"
    original = plan.read_text()
    plan.write_text(original.replace('"title": "two"', '"title": "two", "timeout_seconds": 9'))
    refused = cli.run("relay", "resume", folder)
    assert refused.returncode == 2 and "the plan has changed" in refused.stderr

    plan.write_text("\ufeff" + original.replace("\n", "\r\n  "), encoding="utf-8")
    assert cli.result("relay", "resume", folder, "--run", older) == 7
    assert cli.result("relay", "resume", folder) == 8
    nothing = cli.run("relay", "resume", folder)
    assert nothing.returncode == 2 and "no unfinished run" in nothing.stderr
