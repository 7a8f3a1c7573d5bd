"""What a node's log and its error say when its script fails, crashes, hangs or is stopped."""

import secrets
from pathlib import Path

import pytest

from support.relay_api import RelayApi, new_relay
from support.relays import script, write_relay

# As tqdm's does, it draws itself once more when it is freed.
BAR = """
import atexit
print("\\r 30%|###", end="", file=sys.stderr)
atexit.register(print, "\\r 30%|###", file=sys.stderr)
"""
ERRORS = {
    "many lines": ("raise ValueError(json.dumps({'row': 13}, indent=1))", '1: ValueError: {\n "row": 13\n}'),
    "a bar after it": (BAR + "raise ValueError('no price')", "1: ValueError: no price"),
    "another's traceback inside": (
        "raise OSError('Traceback (most recent call last):\\nKeyError: 1')",
        "1: OSError: Traceback (most recent call last):\nKeyError: 1",
    ),
    "a finalizer's after it": (
        "class A:\n def __del__(self): 1 / 0\na = A()\njson.loads('')",
        "1: json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    ),
    "a hook of its own": ("sys.excepthook = lambda *_: print('pretty')\nraise KeyError('sku')", "1: KeyError: 'sku'"),
    "a group": (
        "raise ExceptionGroup('tasks', [ValueError('late')])",
        "1: ExceptionGroup: tasks (1 sub-exception)\nValueError: late",
    ),
    "a note": ("e = OSError('gone'); e.add_note('row 4'); raise e", "1: OSError: gone\nrow 4"),
    "a handled one before": (
        "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\nsys.exit('no rows')",
        "1: no rows",
    ),
    "a child's before": (
        "import subprocess\nsubprocess.run([sys.executable, '-c', '1 / 0'])\nif not os.fork(): 1 / 0\nos.wait()\n"
        "print('gave up'); sys.exit(3)",
        "3: gave up",
    ),
    "that of a child in another session": (
        "os.system('setsid sh -c \"python3 -c 1/0; true\"')\nraise KeyError('own')",
        "1: KeyError: 'own'",
    ),
    "only such a child's": ("os.system('setsid sh -c \"python3 -c 1/0; true\"')\nsys.exit('gave up')", "1: gave up"),
    "one that a console caught": (
        "import code\ncode.InteractiveInterpreter().runsource('1 / 0')\nsys.exit('a check failed')",
        "1: a check failed",
    ),
    "a crash in the collector": (
        "import ctypes, gc\nclass A:\n def __del__(self): ctypes.string_at(0)\na = A(); a.a = a; del a; gc.collect()",
        "139 (SIGSEGV) at code/a/main.py, line 5, in __del__",
    ),
    "last words before a bar": (BAR + "sys.exit('\\nno rows')", "1: no rows"),
    "a crash": (
        "import ctypes\ndef peek(): ctypes.string_at(0)\npeek()",
        "139 (SIGSEGV) at code/a/main.py, line 4, in peek",
    ),
    "a kill": ("os.kill(os.getpid(), 9)", "137 (SIGKILL)"),
}


@pytest.fixture(scope="module", params=["warm", "cold"])
def run(request, embedded_relay_server):
    """Runs a Relay of one script. No base serves a script that has a `sitecustomize`, which must still run."""
    own = (
        {"code/sitecustomize.py": "import sys, agentworks_output; sys.was_customized = True"}
        if request.param == "cold"
        else {}
    )

    def to_end(code, **fields):
        relay = RelayApi(embedded_relay_server, "é-" + secrets.token_hex(4))
        relay.write(script("a", code, **fields), files=own).publish()
        ended = relay.end(relay.start())
        ended["log"] = relay.call("GET", f"/runs/{ended['run_id']}/steps/a/logs/1").raw.decode()
        return ended

    to_end.is_cold = bool(own)
    return to_end


@pytest.mark.parametrize("case", ERRORS)
def test_the_error_is_what_ended_the_script(run, case):
    code, said = ERRORS[case]
    ended = run(code)
    assert ended["error"].endswith("exited with code " + said), ended
    assert not list(Path(ended["run_folder"]).glob("execution/a/*"))


def test_a_script_keeps_its_own_start_up_module_and_pythons_own_hook(run):
    seen = "set_output([hasattr(sys, 'was_customized'), sys.excepthook is sys.__excepthook__])"
    assert run(seen)["result"] == [run.is_cold, True]


def test_a_very_long_error_keeps_both_ends_and_no_part_of_a_secret(embedded_relay_server):
    # Masked, it is short enough to be shown whole, with the place where it was cut.
    code = "raise ValueError('from:' + os.environ['SECRET_PIN'] * 9000 + ':to')"
    for raising, said in (
        (code, "[...]"),
        ("raise ValueError('from:' + 'x' * 99_000 + ':to')", "ValueError: from:xxx"),
    ):
        relay = new_relay(embedded_relay_server, script("a", raising), secrets=["PIN"])
        error = relay.end(relay.start())["error"]
        assert said in error and "hun" not in error and "r2" not in error
    assert error.endswith("xxx:to")


def test_the_log_keeps_the_order_of_both_streams(run):
    ended = run("for n in range(500):\n print('read', n)\n print('skipped', n, file=sys.stderr)\nset_output(1)")
    assert ended["log"] == "".join(f"read {n}\nskipped {n}\n" for n in range(500))


def test_a_timeout_says_where_the_script_stood_and_lets_it_tidy_up(run):
    code = """
        import signal, threading
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        def fetch():
            threading.Event().wait()
        threading.Thread(target=lambda: time.sleep(60), daemon=True).start()
        try:
            fetch()
        finally:
            time.sleep(0.3)
            print("released")
    """
    ended = run(code, timeout_seconds=2)
    assert "timed out after 2 s at code/a/main.py, line 7, in fetch; raise its timeout_seconds" in ended["error"]
    assert ended["log"].endswith("released\n")


def test_a_write_beside_the_script_is_told_where_to_go(run):
    for code in ("open('totals.csv', 'w')", "import sqlite3; sqlite3.connect('stock.db')"):
        assert "read-only here; write in the folder that the variable STEP_OUTPUT_DIR names" in run(code)["error"]


POOL = """
import multiprocessing
def load(megabytes): return len(b"x" * (megabytes << 20))
with multiprocessing.Pool(1) as pool: set_output(pool.map(load, [400]))
"""


def test_a_pool_that_lost_a_process_to_the_memory_limit_is_told_so(embedded_relay_server):
    copes = """
        if not os.fork(): b"x" * (400 << 20)
        os.wait()
        until = time.monotonic() + 5
        while time.monotonic() < until: pass
        set_output("coped")
    """
    limited = {"limits": {"memory_mb": 100}}
    scripts = (
        script("a", POOL, **limited),
        script("a", POOL, timeout_seconds=3, **limited),
        script("a", copes, limits={"memory_mb": 16, "cpus": 0.01}),
    )
    relays = [new_relay(embedded_relay_server, node) for node in scripts]
    hung, hurried, coped = [relay.end(run) for relay, run in [(relay, relay.start()) for relay in relays]]
    assert "reached its memory limit" in hung["error"]
    assert "memory limit" in hurried["error"] and "timeout_seconds" not in hurried["error"]
    assert coped["result"] == "coped"


def test_a_progress_bar_shows_while_it_runs_and_a_stop_lets_the_script_tidy_up(embedded_relay_server):
    code = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("\\nreleased"))
        for done in range(5):
            print(f"\\rcopied {done} of 9", end="", file=sys.stderr)
        time.sleep(600)
    """
    relay = new_relay(embedded_relay_server, script("a", code))
    run = relay.start()
    events = relay.events(run)
    assert ("progress", {"step_id": "a", "attempt": 1, "line": "copied 4 of 9"}) in events
    assert relay.ok("POST", f"/runs/{run}/stop")["status"] == "stopped"
    assert [data["line"] for name, data in events if name == "log"][-1] == "released"


@pytest.mark.slow
def test_graalpy_reports_the_exception_too(cli, tmp_path):
    folder = write_relay(tmp_path / "r", script("a", "print('read')\n" + ERRORS["many lines"][0]))
    done = cli.run("relay", "run", folder, "--engine", "graalpy")
    assert done.returncode == 1 and "exited with code " + ERRORS["many lines"][1] in done.stderr
    assert not list(folder.glob("runs/*/execution/a/*"))
