"""What a restart, a full service and retention do to accepted runs."""

import http.client
import os
import random
import shutil
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from support import Service, require_root, slotrun, soak_size, wait_until
from support.model_server import Say
from support.relay_api import HOLD, new_relay
from support.relays import agent, script


@pytest.fixture(autouse=True)
def root():
    require_root()


@contextmanager
def witness():
    """A port to which scripts report, and the reports so far: a record that no restart touches."""
    reports = []
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        port.bind(("127.0.0.1", 0))

        def listen():
            while report := port.recv(100):
                reports.append(tuple(report.decode().split()))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        yield port.getsockname()[1], reports
        port.sendto(b"", port.getsockname())
        listener.join(60)


def store_of(server):
    return closing(sqlite3.connect(server.state / "relays/runs.db", timeout=60, isolation_level=None))


@pytest.mark.slow
@pytest.mark.soak
def test_many_runs_survive_kill_9_and_no_finished_node_runs_twice():
    seeded, first = random.Random(7), soak_size(60, 200)
    total = first + 30
    with witness() as (port, reports), Service("--max-concurrent", 4, "--egress", "host") as server:

        def node(name, value):
            report = f"f\"{{os.path.basename(os.environ['RUN_FOLDER'])}} {name}\".encode()"
            send = f"import _socket; _socket.socket(2, 2).sendto({report}, ('127.0.0.1', {port}))\n"
            return script(name, send + f"set_output({value})")

        hold = new_relay(server, script("hold", HOLD + "set_output(0)"))
        # The second value is too large for the store to keep, so both ways to make a node durable are taken.
        relay = new_relay(
            server,
            node("a", "get_input()['n'] + 1"),
            node("b", "[get_output('a') * 2, 'x' * 20_000]"),
            node("c", "get_output('b')[0] + 3"),
        )
        holders = [hold.start() for _ in range(4)]
        for run in holders:
            hold.await_hold(run, "hold")
        accepted, finished_at_kill = {}, []

        def trigger(n):
            try:
                reply = relay.as_user(f"user-{n % 5}").trigger({"n": n}, key=str(n))
            except (OSError, http.client.HTTPException):
                return
            assert reply.status in (200, 202), reply.raw
            assert accepted.setdefault(n, reply.json["run_id"]) == reply.json["run_id"]

        def crash():
            server.kill()
            with store_of(server) as store:
                finished = store.execute(
                    "SELECT id, node FROM attempts JOIN runs ON run = runs.number WHERE route = ''"
                )
                finished_at_kill.append((set(finished), len(reports)))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(trigger, range(first)))
            assert len(accepted) == first and not reports
            for run in holders:
                hold.ok("POST", f"/runs/{run}/stop")
            for moment in sorted(seeded.sample(range(first // 10, first * 5 // 2), 3)):
                wait_until(lambda moment=moment: len(reports) >= moment, "more nodes", 150)
                # Each kill also falls among new triggers, whose callers then send them again.
                late = range(len(accepted), len(accepted) + 10)
                sending = pool.map(trigger, late)
                wait_until(lambda late=late: len(accepted) > late.start)
                crash()
                list(sending)
                server.start()
                list(pool.map(trigger, late))

        assert len(accepted) == total
        for n, run in accepted.items():
            assert relay.as_user(f"user-{n % 5}").end(run)["result"] == (n + 1) * 2 + 3
        with store_of(server) as store:
            assert store.execute("SELECT count(*) FROM runs WHERE relay_id = ?", [relay.id]).fetchone() == (total,)
    assert finished_at_kill[-1][0] and len(finished_at_kill[0][0]) < 3 * first
    for finished, seen in finished_at_kill:
        assert not finished & set(reports[seen:])
    # Seen from outside alone: once a node's successor has started, it never starts again.
    for run in accepted.values():
        order = [name for reporter, name in reports if reporter == run]
        assert order == sorted(order) and set(order) == set("abc")
    assert len(reports) <= 3 * total + 4 * len(finished_at_kill)


def test_a_run_outlives_sigterm_and_the_loss_of_unsynced_files(models):
    env = models.env() | {"SECRET_PIN": "hunter2"}
    umask = os.umask(0o077)
    try:
        with Service("--drain", 0.2, env=env) as server:
            models.will(Say('{"said": 1}'))
            last = script("last", HOLD + "set_output([get_input(), get_output('first'), get_output('ask')])")
            relay = new_relay(
                server,
                script("first", "set_output('hunter2')"),
                agent("ask", "{{steps.first.output}}!"),
                last,
                secrets=["PIN"],
            )
            run = relay.start({"n": 1})
            relay.await_hold(run, "last")
            assert relay.ok("GET", f"/runs/{run}/steps/ask")["attempts"][0]["prompt"]["messages"] == ["***!"]
            assert server.stop() == 0
            # The most that a power cut can take: all but the store's commits.
            shutil.rmtree(server.docs / ".relay_runs")
            server.start()
            relay.let_go(run, "last", 2)
            assert relay.end(run)["result"] == [{"n": 1}, "hunter2", {"said": 1}]
            assert [step for step, _ in relay.attempts(run)] == ["first", "ask", "last", "last"]
    finally:
        os.umask(umask)


def test_capacity_then_retention_which_spares_unfinished_runs():
    with Service("--max-concurrent", 1, "--max-runs", 2, "--keep-runs", "2h") as server:
        relay = new_relay(
            server,
            script("out", "if get_input().get('hold'):\n" + HOLD.replace("\n", "\n ") + "\nset_output(1)"),
        )
        old, recent = [relay.end(relay.start(key=f"k{n}"))["run_id"] for n in range(2)]
        held = relay.start({"hold": True}, key="held")
        relay.await_hold(held, "out")
        waiting = relay.start({"hold": True})
        wait_until(lambda: relay.get(waiting)["status"] == "waiting_for_capacity")
        full = relay.trigger()
        assert (full.status, full.headers["Retry-After"]) == (503, "1") and b"--max-runs" in full.raw
        assert relay.trigger({"hold": True}, key="held").status == 200
        assert relay.ok("POST", f"/runs/{waiting}/stop")["status"] == "stopped"
        assert relay.attempts(waiting) == []

        server.kill()
        with store_of(server) as store:
            store.execute("UPDATE runs SET started_at = 0, finished_at = finished_at - 600000")
            store.execute("UPDATE runs SET finished_at = finished_at - 7200000 WHERE id IN (?, ?)", [old, waiting])
        server.start()
        kept = [held, recent]
        wait_until(lambda: sorted(os.listdir(server.docs / ".relay_runs")) == sorted(kept), "retention")
        assert [run["run_id"] for run in relay.ok("GET", "/runs")["runs"]] == kept
        assert relay.call("GET", f"/runs/{old}").status == 404
        relay.let_go(held, "out", 2)
        assert relay.end(held)["status"] == "completed"
        assert relay.trigger(key="k0").status == 202


def test_an_age_needs_its_unit(folder):
    done = slotrun("serve", "--docs-dir", folder / "docs", "--port", 0, "--keep-runs", 30, state=folder / "state")
    assert done.returncode == 2 and "write it like 90m, 12h or 30d" in done.stderr
