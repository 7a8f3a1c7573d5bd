"""The ways to name a host: in a node, on the command line and as the operator. And the clients that then reach it."""

import socketserver
import subprocess
import sys
import threading

import pytest

from support import HELPER_IMPORT, PYTHON, Service, new_folder, slotrun, write_files
from support.hosts import restricted
from support.relay_api import new_relay
from support.relays import script
from support.wheels import Index, header, isolated, sdist, wheel
from support.world import FAR, HOST, OTHER_PRIVATE, PRIVATE, WEB_PORT

LOOPBACK = "127.0.0.1"
EACH = [FAR, PRIVATE, OTHER_PRIVATE, LOOPBACK]
REACHED = f"""
import socket
seen = [host for host in {EACH} if socket.socket().connect_ex((host, {WEB_PORT})) == 0]
"""
STEP = REACHED + "set_output(seen)"


@pytest.fixture(scope="module")
def index(world):
    with Index(wheel("greet") | sdist("built", REACHED)) as made:
        yield made


@pytest.fixture(scope="module")
def served(index):
    """It opens one private address to all, and has its index on loopback."""
    root = new_folder()
    env = isolated(root / "cache", UV_DEFAULT_INDEX=index.url)
    with Service("--allow-host", OTHER_PRIVATE, "--python", sys.executable, env=env, root=root) as service:
        service.owns_root = True
        yield service


def test_each_node_has_its_own_list_and_the_operators(served):
    fields = {"usual": {}, "listed": {"allow_hosts": [LOOPBACK]}, "empty": {"allow_hosts": []}}
    nodes = [script(name, STEP, **more) for name, more in (fields | {"denied": {"deny_network": True}}).items()]
    relay = new_relay(served, *nodes, script("all", f"set_output([*map(get_output, {[n['id'] for n in nodes]})])"))
    run = relay.start()
    assert relay.end(run)["result"] == [[FAR, OTHER_PRIVATE], [OTHER_PRIVATE, LOOPBACK], [OTHER_PRIVATE], []]
    assert f"refused {FAR}:{WEB_PORT}" in relay.call("GET", f"/runs/{run}/steps/listed/logs/1").raw.decode()


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"allow_hosts": ["ok.example", "http://a.example"]}, "allow_hosts[1]"),
        ({"allow_hosts": [443]}, "is not a host"),
        ({"allow_hosts": "a.example"}, "must be an array"),
        ({"allow_hosts": ["a.example"], "deny_network": True}, "deny_network too"),
        ({"allowed_hosts": ["a.example"]}, "would protect nothing"),
    ],
)
def test_a_faulty_list_is_not_published(served, fields, named):
    reply = new_relay(served, script("a", STEP, **fields), publish=False).call("POST", "/releases")
    assert 400 <= reply.status < 500 and named in reply.raw.decode()


def test_clients_need_no_setting(world, served, folder):
    class Database(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(999)
            self.request.sendall(b"E\0\0\0\x13SFATAL\0Mhello\0\0")

    for words in ("init -q", "-c user.name=a -c user.email=a@a commit -q --allow-empty -m a", "update-server-info"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    stored = [path for path in (folder / ".git").rglob("*") if path.is_file()]
    world.far.files = {f"/r/{path.relative_to(folder / '.git')}": path.read_bytes() for path in stored}
    world.far.files |= {f"/{name}": content for name, content in wheel("far").items()}
    with world.far_away():
        database = socketserver.TCPServer((FAR, 5432), Database)
    threading.Thread(target=database.serve_forever, args=[0.02], daemon=True).start()
    web = f"http://api.example.com:{WEB_PORT}"
    clients = f"""
import httpx, psycopg, requests, subprocess, sys
def connects():
    try: psycopg.connect("host=api.example.com sslmode=disable gssencmode=disable")
    except psycopg.OperationalError as error: assert "hello" in str(error)
def runs(*words): return lambda: subprocess.run(words, check=True)
def works(client):
    try: client(); return True
    except Exception: return False
pip = sys.executable, "-m", "pip", "download", "--retries=0", "--no-index", "{web}/wheels/far-1.0-py3-none-any.whl"
each = [lambda: requests.get("{web}"), lambda: httpx.get("{web}"), connects, runs("curl", "-f", "{web}")]
set_output([*map(works, [*each, runs("git", "clone", "{web}/r"), runs(*pip)])])
"""
    with database:
        try:
            assert served.step(clients, guard={"allow_hosts": ["api.example.com"]}).output == [True] * 6
            assert served.step(clients, guard={"allow_hosts": ["other.example.com"]}).output == [False] * 6
        finally:
            database.shutdown()


def test_the_operators_index_is_reached_and_build_code_reaches_nothing_else_that_is_private(served):
    step = header("greet", "built") + HELPER_IMPORT + "import built, greet; set_output([greet.VERSION, built.SEEN])"
    reply = served.execute(served.workspace({"main.py": step}), guard={"deny_network": True})
    assert reply.output == ["1.0", [FAR, OTHER_PRIVATE]]


@pytest.mark.parametrize(
    ("host", "fields", "is_reached"),
    [
        ("api.example.com", {}, True),
        ("other.example.com", {"allow_hosts": ["api.example.com"]}, False),
        ("other.example.com", {"deny_network": True}, False),
        (PRIVATE, {}, False),
        (HOST, {}, False),
        (PRIVATE, {"allow_hosts": [PRIVATE]}, True),
    ],
)
def test_an_index_that_a_relay_names_is_held_to_its_steps_rules(world, served, host, fields, is_reached):
    ((path, content),) = wheel("own").items()
    for web in (world.far, world.at_host):
        web.files = {"/simple/own/": f'<a href="/{path}">own</a>'.encode(), f"/{path}": content}
        web.reached.clear()
    requirements = {"requirements.txt": f"--extra-index-url http://{host}:{WEB_PORT}/simple\nown\n"}
    node = script("a", "import own; set_output(own.VERSION)", **fields)
    relay = new_relay(served, node, files=requirements, publish=False)
    published = relay.call("POST", "/releases")
    if is_reached:
        assert relay.result() == "1.0"
    else:
        assert 400 <= published.status < 500 and f"[network] refused {host}" in published.raw.decode()
        assert world.far.reached == world.at_host.reached == []


def test_egress_host_shares_the_hosts_network_but_drops_no_list(world):
    with Service("--egress", "host") as service:
        assert service.step(STEP).output == EACH
        assert service.step(STEP, guard={"allow_hosts": [PRIVATE]}).output == [PRIVATE]
        assert service.step(STEP, guard={"deny_network": True}).output == []


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--allow-net"], EACH), (["--allow-host", "*", "--allow-host", f"localhost:{WEB_PORT}"], [FAR, LOOPBACK])],
)
def test_run_has_the_network_that_its_flags_name(world, folder, flags, expected):
    write_files(folder, {"s/main.py": HELPER_IMPORT + STEP})
    done = slotrun("run", folder / "s/main.py", "--python", PYTHON, *flags, state=folder / "state")
    assert done.stdout == str(expected).replace("'", '"').replace(" ", "") + "\n", done.stderr


def test_a_host_with_no_gate_refuses_a_network_and_names_the_remedy(world):
    with Service(prefix=restricted("no-gate")) as service:
        refused = service.step(STEP)
        assert refused.status >= 500 and "needs the gate" in refused.raw.decode() and b"--egress host" in refused.raw
        assert "not enforced: egress" in service.log.read_text()
        assert service.step(STEP, guard={"deny_network": True}).output == []
