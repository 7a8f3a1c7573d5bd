"""Outbound rules. The service runs in a network namespace that plays the host, wired to one that plays the internet."""

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess

import pytest

from support import require_root, wait_until
from support.e2b import E2bService

pytestmark = pytest.mark.slow
HOST, HOST_ALIAS, LATER_ALIAS, LAST_ALIAS = "198.51.100.1", "192.0.2.77", "192.0.2.78", "192.0.2.79"
FAR, FARTHER = "198.51.100.2", "198.51.100.3"
TCP_PORT, UDP_PORT, CLONE_NEWNET = 7001, 7002, 0x40000000
libc = ctypes.CDLL(None)


def ip(commands):
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)


def listeners(stack):
    """TCP needs no accept to complete a handshake. Returns the UDP socket."""
    stack.enter_context(socket.create_server(("", TCP_PORT), backlog=128))
    datagrams = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    datagrams.bind(("", UDP_PORT))
    return datagrams


@pytest.fixture(scope="module")
def world():
    """This thread stays in the namespace that plays the host, and with it the service and the client."""
    require_root()
    with contextlib.ExitStack() as stack:

        def current():
            return stack.enter_context(open("/proc/thread-self/ns/net")).fileno()

        real = current()
        stack.callback(libc.setns, real, CLONE_NEWNET)
        assert libc.unshare(CLONE_NEWNET) == 0
        host, at_host = current(), listeners(stack)
        assert libc.unshare(CLONE_NEWNET) == 0
        far_away = listeners(stack)
        current()
        ip(f"link add far type veth peer name near netns /proc/{os.getpid()}/fd/{host}\nlink set far up\n")
        ip(f"addr add {FAR}/24 dev far\naddr add {FARTHER}/24 dev far\nroute add default via {HOST}\n")
        assert libc.setns(host, CLONE_NEWNET) == 0
        ip(f"link set lo up\nlink set near up\naddr add {HOST}/24 dev near\naddr add {HOST_ALIAS}/32 dev lo\n")
        ip(f"route add default via {FAR}\n")
        yield stack.enter_context(E2bService()), at_host, far_away


@pytest.fixture
def create(world):
    yield world[0].client().Sandbox.create
    world[0].kill_sandboxes()


def reached(sandbox, *addresses, port=TCP_PORT):
    tries = (f"timeout 10 bash -c ': </dev/tcp/{one}/{port}' 2>/dev/null && echo {one}" for one in addresses)
    return sandbox.commands.run("; ".join([*tries, "true"]), user="root").stdout.split()


def test_the_internet_is_reached_and_the_host_never(world, create):
    server, at_host, far_away = world
    host_names = [HOST, HOST_ALIAS, "10.0.2.2", "10.0.2.3", "127.0.0.1"]
    for sandbox in (create(), create(network={"allow_out": ["0.0.0.0/0", HOST]})):
        assert reached(sandbox, FAR, *host_names) == [FAR]
        assert reached(sandbox, *host_names, port=server.e2b_port) == []
        sandbox.commands.run("; ".join(f"echo hi >/dev/udp/{one}/{UDP_PORT}" for one in [*host_names, FAR]))
        far_away.settimeout(30)
        assert far_away.recv(9) == b"hi\n"
        with pytest.raises(BlockingIOError):
            at_host.recv(9, socket.MSG_DONTWAIT)


def test_an_address_that_the_host_gains_is_closed_too(create):
    sandbox = create()
    ip(f"addr add {LATER_ALIAS}/32 dev lo\n")
    wait_until(lambda: not reached(sandbox, LATER_ALIAS), "the new address to be closed", 20)
    socket.create_connection((LATER_ALIAS, TCP_PORT), 10).close()


def test_a_filter_that_cannot_be_refreshed_cuts_the_network_until_it_can(world):
    """The service has mounts of its own, in which nft is broken for a while."""
    with E2bService(prefix=["unshare", "--mount", "--propagation", "private"]) as server:
        inside = ["nsenter", "--mount", "--target", str(server.process.pid)]
        nft = shutil.which("nft", path="/usr/local/sbin:/usr/sbin:/sbin")
        sandbox = server.client().Sandbox.create()
        try:
            subprocess.run([*inside, "mount", "--bind", "/bin/false", nft], check=True)
            ip(f"addr add {LAST_ALIAS}/32 dev lo\n")
            wait_until(lambda: server.call("GET", "/health").status == 503, "/health to tell", 30)
            assert "a network is cut off" in server.call("GET", "/health").json["problems"][0]
            assert reached(sandbox, FAR, LAST_ALIAS) == []
        finally:
            subprocess.run([*inside, "umount", nft], check=True)
        wait_until(lambda: server.call("GET", "/health").status == 200, "the filter to be mended", 30)
        assert reached(sandbox, FAR, LAST_ALIAS) == [FAR]


def test_another_sandbox_is_not_reached(create):
    one, two = create(), create()
    one.commands.run("python3 -m http.server 8000", background=True)
    wait_until(lambda: reached(one, "127.0.0.1", port=8000))
    address = one.commands.run("hostname -I").stdout.split()[0]
    assert reached(two, address, "127.0.0.1", HOST, port=8000) == []


def test_the_rules_follow_the_request(create):
    assert reached(create(allow_internet_access=False), FAR, FARTHER) == []
    assert reached(create(network={"deny_out": [FAR]}), FAR, FARTHER) == [FARTHER]
    sandbox = create(network={"deny_out": ["0.0.0.0/0"], "allow_out": [FAR]})
    assert reached(sandbox, FAR, FARTHER) == [FAR]
    sandbox.update_network({"deny_out": ["198.51.100.0/24"], "allow_out": [FARTHER + "/32"]})
    assert reached(sandbox, FAR, FARTHER) == [FARTHER]
    sandbox.pause(keep_memory=False)
    assert reached(sandbox.connect(), FAR, FARTHER) == [FARTHER]
    closed = create(allow_internet_access=False)
    closed.update_network({})
    assert reached(closed, FAR, HOST) == [FAR]
