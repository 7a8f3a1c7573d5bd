"""What a sandbox reaches. The service and every server lie in namespaces that the test made."""

import json
import select
import shutil
import socket
import subprocess

import pytest

from support import wait_until
from support.e2b import E2bService
from support.world import (
    FAR,
    FARTHER,
    HOST,
    HOST_ALIAS,
    LINK_LOCAL,
    NAME_SERVER,
    OTHER_PRIVATE,
    OTHER_WEB_PORT,
    PRIVATE,
    UDP_PORT,
    WEB_PORT,
    World,
    ip,
)

pytestmark = pytest.mark.slow
NFT = shutil.which("nft", path="/usr/local/sbin:/usr/sbin:/sbin")
EVERYWHERE, PRIVATE_OF_HOST = "0.0.0.0/0", "192.168.7.1"
LAN = [PRIVATE, OTHER_PRIVATE]
NEVER = [HOST, HOST_ALIAS, PRIVATE_OF_HOST, LINK_LOCAL]
EVERY_HOST = [FAR, *LAN, *NEVER]


@pytest.fixture(scope="module")
def world():
    # The client and the template are fetched once, while a registry is still in reach.
    with E2bService() as first:
        first.client().Sandbox.create()
    with World() as made:
        ip(f"addr add {PRIVATE_OF_HOST} dev lo")
        yield made


@pytest.fixture(scope="module")
def shared_server(world):
    with E2bService() as server:
        yield server, list(server.flags)


@pytest.fixture
def serve(shared_server):
    """Restarts the one service, unless it runs with those flags."""
    server, usual = shared_server

    def with_flags(*flags):
        if server.flags != [*usual, *flags] or server.process.poll() is not None:
            server.stop()
            server.flags = [*usual, *flags]
            server.start()
        return server

    yield with_flags
    server.kill_sandboxes()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def create(server):
    return server.client().Sandbox.create


def record_of(server, sandbox):
    return server.sandbox_dir / "sandboxes" / sandbox.sandbox_id / "record.json"


def unfiltered(server):
    """A sandbox that shows what a call does with no filter, until the host's addresses change."""
    sandbox = server.client().Sandbox.create()
    pid = json.loads(record_of(server, sandbox).read_text())["pid"]
    subprocess.run(["nsenter", f"--net=/proc/{pid}/ns/net", NFT, "flush", "ruleset"], check=True)
    return sandbox


def reached(sandbox, *hosts, port=WEB_PORT):
    tries = (f"timeout 10 bash -c ': </dev/tcp/{one}/{port}' 2>/dev/null && echo {one}" for one in hosts)
    return sandbox.commands.run("; ".join([*tries, "true"]), user="root").stdout.split()


def reached_by_datagram(world, sandbox, *hosts):
    """One more goes last to a public address, so that none is still on its way."""
    sends = [f"echo {one} >/dev/udp/{one}/{UDP_PORT}" for one in hosts]
    sandbox.commands.run("; ".join([*sends, f"echo end >/dev/udp/{FAR}/{UDP_PORT}"]))
    heard = set()

    def has_heard_all():
        for listener in (world.datagrams_far_away, world.datagrams_at_host):
            while select.select([listener], [], [], 0)[0]:
                heard.add(listener.recv(99).decode().strip())
        return "end" in heard

    wait_until(has_heard_all, "the last datagram")
    return [one for one in hosts if one in heard]


def health(server, status):
    wait_until(lambda: server.call("GET", "/health").status == status, f"/health to say {status}", 30)
    return server.call("GET", "/health")


def test_only_public_addresses_are_reached_whatever_a_key_allows(world, server, create):
    control = unfiltered(server)
    assert reached(control, *EVERY_HOST) == reached_by_datagram(world, control, *EVERY_HOST) == EVERY_HOST
    updated = create()
    updated.update_network({"allow_out": EVERY_HOST})
    for sandbox in (create(), create(network={"allow_out": [EVERYWHERE, *EVERY_HOST]}), updated):
        assert reached(sandbox, *EVERY_HOST) == reached_by_datagram(world, sandbox, *EVERY_HOST) == [FAR]


def test_names_resolve_by_a_private_name_server(server, create):
    names = ["api.example.com", "inward.example.com", "link.example.com"]
    control, sandbox = unfiltered(server), create()
    assert reached(control, *names) == names and reached(control, NAME_SERVER, port=53) == [NAME_SERVER]
    assert reached(sandbox, *names) == names[:1] and reached(sandbox, NAME_SERVER, port=53) == []
    look_up = "getent ahostsv4 inward.example.com || true"
    assert sandbox.commands.run(look_up).stdout.split()[:1] == [PRIVATE]
    sandbox.update_network({"deny_out": [EVERYWHERE], "allow_out": [FAR]})
    assert sandbox.commands.run(look_up).stdout == ""


def test_the_loopback_of_the_host_and_of_another_sandbox_is_not_reached(server, create):
    """Namespaces see to this, with or without the filter. 10.0.2.2 is slirp's name for the host's loopback."""
    one, two = create(), create()
    socket.create_connection(("127.0.0.1", server.e2b_port), 10).close()
    assert reached(two, "127.0.0.1", "10.0.2.2", "10.0.2.3", port=server.e2b_port) == []
    one.commands.run("python3 -m http.server 8000", background=True)
    own = ["127.0.0.1", one.commands.run("hostname -I").stdout.split()[0]]
    wait_until(lambda: reached(one, *own, port=8000) == own)
    assert reached(two, *own, port=8000) == []


def test_the_rules_follow_the_request(create):
    assert reached(create(), FAR, FARTHER) == [FAR, FARTHER]
    assert reached(create(network={"deny_out": [FAR]}), FAR, FARTHER) == [FARTHER]
    sandbox = create(network={"deny_out": [EVERYWHERE], "allow_out": [FAR]})
    assert reached(sandbox, FAR, FARTHER) == [FAR]
    sandbox.update_network({"deny_out": [FARTHER + "/24"], "allow_out": [FARTHER + "/32"]})
    assert reached(sandbox, FAR, FARTHER) == [FARTHER]
    assert sandbox.get_info().network["deny_out"] == [FARTHER + "/24"]
    sandbox.pause(keep_memory=False)
    assert reached(sandbox.connect(), FAR, FARTHER) == [FARTHER]
    closed = create(allow_internet_access=False)
    assert reached(closed, FAR, FARTHER) == []
    closed.update_network({})
    assert reached(closed, *EVERY_HOST) == [FAR]


@pytest.mark.parametrize(
    "entry", ["", "/8", f"{FAR}/", f"{FAR}/33", f"{FAR}/8/8", f"{FAR}:80", "1.2.3.256", "01.2.3.4", f"::ffff:{FAR}"]
)
def test_a_malformed_block_is_refused_by_name(server, entry):
    reply = server.api("POST", "/sandboxes", {"templateID": "base", "network": {"allowOut": [entry]}})
    assert reply.status == 400 and f"allowOut: '{entry}' is not an IPv4 address" in reply.json["message"]


def test_an_address_that_the_host_gains_is_closed_too(world, server, create):
    gained, sandbox = "192.0.2.78", create()
    with world.far_away():
        ip(f"addr add {gained} dev far")
    assert reached(sandbox, gained) == [gained]
    ip(f"addr add {gained} dev lo")
    wait_until(lambda: reached(sandbox, FAR, gained) == [FAR], "the new address to be closed", 20)
    assert reached(unfiltered(server), gained) == [gained]


def test_a_filter_that_cannot_be_refreshed_cuts_the_network_until_it_can(server, create):
    gained, sandbox = "192.0.2.79", create()
    assert reached(sandbox, FAR) == [FAR]
    # Among the world's own mounts.
    subprocess.run(["mount", "--bind", "/bin/false", NFT], check=True)
    try:
        ip(f"addr add {gained} dev lo")
        assert "a network is cut off" in health(server, 503).json["problems"][0]
        assert reached(sandbox, FAR, gained) == []
    finally:
        subprocess.run(["umount", NFT], check=True)
    health(server, 200)
    assert reached(unfiltered(server), gained) == [gained]
    assert reached(sandbox, FAR, gained) == [FAR]


def test_without_the_closed_ranges_there_is_no_network(server, create):
    sandbox, ranges = create(), server.sandbox_dir / "ranges.json"
    assert reached(sandbox, FAR) == [FAR]
    aside = ranges.rename(ranges.with_suffix(".aside"))
    try:
        refused = server.api("POST", "/sandboxes", {"templateID": "base"})
        assert refused.status == 503 and "restart the service" in refused.json["message"]
        assert "which addresses are closed" in health(server, 503).json["problems"][0]
        assert reached(sandbox, *EVERY_HOST) == []
    finally:
        aside.rename(ranges)
    health(server, 200)
    assert reached(sandbox, *EVERY_HOST) == [FAR]


def in_every_state(server):
    """Sandboxes that are running, paused, and paused with only their files."""
    sandboxes = [server.client().Sandbox.create() for _ in range(3)]
    before = [reached(one, *EVERY_HOST) for one in sandboxes]
    sandboxes[1].pause()
    sandboxes[2].pause(keep_memory=False)
    return sandboxes, before


def test_the_operator_opens_private_addresses(world, serve):
    earlier, before = in_every_state(serve())
    assert before == [[FAR]] * 3
    entries = [f"{PRIVATE}:{WEB_PORT}", "192.168.0.0/16", EVERYWHERE, "db.corp.test", "fd12::/16", *NEVER]
    server = serve(*(f"--allow-host={entry}" for entry in entries))
    assert "to sandboxes, --allow-host opens only private IPv4 addresses" in server.log.read_text()
    create, control = server.client().Sandbox.create, unfiltered(server)
    assert reached(control, *EVERY_HOST) == EVERY_HOST
    assert reached(control, *LAN, port=OTHER_WEB_PORT) == reached_by_datagram(world, control, *LAN) == LAN
    for sandbox in (create(), create(network={"allow_out": EVERY_HOST}), *(one.connect() for one in earlier)):
        assert reached(sandbox, *EVERY_HOST) == [FAR, *LAN]
        assert reached(sandbox, *LAN, port=OTHER_WEB_PORT) == [OTHER_PRIVATE]
        assert reached_by_datagram(world, sandbox, *LAN) == [OTHER_PRIVATE]
    assert reached(create(allow_internet_access=False), *EVERY_HOST) == []
    sandbox = create(network={"deny_out": [PRIVATE]})
    assert reached(sandbox, *EVERY_HOST) == [FAR, OTHER_PRIVATE]
    sandbox.update_network({"deny_out": [EVERYWHERE], "allow_out": [PRIVATE]})
    assert reached(sandbox, *EVERY_HOST) == [PRIVATE] and reached(sandbox, PRIVATE, port=OTHER_WEB_PORT) == []


def test_egress_host_opens_the_lan_and_an_upgrade_without_it_closes_it(serve):
    server = serve("--egress", "host")
    assert reached(unfiltered(server), *EVERY_HOST) == EVERY_HOST
    assert reached(server.client().Sandbox.create(network={"deny_out": [PRIVATE]}), *LAN) == [OTHER_PRIVATE]
    (of_other_flags, before), (of_release, too) = in_every_state(server), in_every_state(server)
    assert before == too == [[FAR, *LAN]] * 3
    server.stop()
    # As release 788ef56 left them.
    (server.sandbox_dir / "ranges.json").unlink()
    for path in (record_of(server, one) for one in of_release):
        record = json.loads(path.read_text())
        del record["host"], record["ranges"]
        path.write_text(json.dumps(record | {"forwarding": True}))
    serve()
    assert [reached(one.connect(), *EVERY_HOST) for one in (*of_other_flags, *of_release)] == [[FAR]] * 6
