"""What a sandbox reaches. The service and every server lie in namespaces that the test made."""

import contextlib
import hashlib
import json
import os
import select
import shutil
import socket
import subprocess

import pytest

from support import wait_until
from support.e2b import E2bService
from support.e2b_sites import Authority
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
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("sites"))


@pytest.fixture(scope="module")
def heard(world, authority):
    with contextlib.ExitStack() as stack:
        stack.enter_context(authority.sites())
        with world.far_away():
            far = stack.enter_context(authority.sites())
        yield far


@pytest.fixture(scope="module")
def shared_server(world, authority):
    options = f"{os.environ.get('SLOTRUN_JAVA_OPTS', '')} {authority.java_options}"
    with E2bService(env={"SLOTRUN_JAVA_OPTS": options}) as server:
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


def only(*allowed, **more):
    return {"allow_out": list(allowed), "deny_out": [EVERYWHERE], **more}


def setting(**headers):
    return [{"transform": {"headers": headers}}]


def answered_at(sandbox, *requests):
    """For each of these arguments of curl, the address of the server that answered, or None."""
    said = sandbox.commands.run("; ".join(f"curl -sfk -m 20 {one}; echo" for one in requests)).stdout.split("\n")[:-1]
    return [json.loads(line)["at"] if line else None for line in said]


def test_allowed_names_are_reached_on_the_web_ports_and_nothing_else(heard, create):
    urls = [f"{kind}://{name}" for name in ("api.example.com", "other.example.com", FAR) for kind in ("http", "https")]
    assert answered_at(create(), *urls) == [FAR, FAR, FARTHER, FARTHER, FAR, FAR]
    sandbox = create(network=only("API.example.com"))
    assert answered_at(sandbox, *urls) == [FAR, FAR, None, None, None, None]
    assert reached(sandbox, "api.example.com") == []
    forged = [f"--resolve api.example.com:443:{FARTHER} https://api.example.com", f"-H Host:api.example.com {FARTHER}"]
    assert answered_at(sandbox, *forged) == [FAR, FAR]
    assert answered_at(sandbox, "--tls-max 1.2 https://api.example.com", f"-H Host:api.example.com.:80 {FAR}") == [
        FAR,
        FAR,
    ]
    sandbox.update_network(only("*.example.com", FAR))
    apex = f"--resolve example.com:443:{FARTHER} https://example.com"
    assert answered_at(sandbox, *urls[2:], "elsewhere.test", apex) == [FARTHER, FARTHER, FAR, FAR, None, None]
    sandbox.update_network({})
    assert answered_at(sandbox, "elsewhere.test") == [FARTHER]


def test_no_name_leads_into_a_closed_range_unless_the_operator_opened_it(heard, serve):
    names = ["inward.example.com", "link.example.com", "bridge.internal", "home.example.com"]
    requests = [*(f"-H Host:{name} {FAR}" for name in names), PRIVATE, HOST, LINK_LOCAL, "elsewhere.test"]
    control = unfiltered(serve())
    assert answered_at(control, *names[:2], HOST) == [PRIVATE, LINK_LOCAL, HOST]
    sandbox = serve().client().Sandbox.create(network=only("*", *EVERY_HOST))
    assert answered_at(sandbox, *requests) == [None] * 7 + [FARTHER]
    # This restarts the service, which takes the sandbox's connections again.
    serve("--allow-host", f"{PRIVATE}:80")
    assert answered_at(sandbox, *requests) == [PRIVATE, None, None, None, PRIVATE, None, None, FARTHER]
    assert answered_at(sandbox, "https://inward.example.com") == [None]


def test_names_hold_after_a_pause_and_a_change_cuts_connections(heard, create):
    sandbox = create(network=only("api.example.com"))
    for keep_memory in (True, False):
        sandbox.pause(keep_memory=keep_memory)
        assert answered_at(sandbox.connect(), "api.example.com", "other.example.com") == [FAR, None]
    request = r"printf 'GET /held HTTP/1.1\r\nHost: api.example.com\r\nX-Held: 1\r\n\r\n' >&3"
    held = sandbox.commands.run(f"exec 3<>/dev/tcp/api.example.com/80; {request}; cat <&3; true", background=True)
    wait_until(lambda: "x-held" in heard[-1])
    sandbox.update_network(only("other.example.com"))
    assert held.wait().exit_code == 0


def test_code_inside_cannot_keep_its_old_rules_or_heap_up_headers(heard, create):
    sandbox = create()
    squatter = sandbox.commands.run("exec socat TCP-LISTEN:49985,reuseaddr,fork /dev/null", background=True)
    sandbox.commands.run("until ss -ltn | grep -q :49985; do sleep 0.02; done")
    sandbox.update_network(only("api.example.com"))
    assert answered_at(sandbox, "other.example.com") == [None] and reached(sandbox, FARTHER) == []
    squatter.kill()
    sandbox.commands.run("while pgrep -x socat; do sleep 0.02; done")
    sandbox.update_network(only("api.example.com"))
    many = " ".join(f"-H a{number}:b" for number in range(300))
    assert answered_at(sandbox, "api.example.com", f"{many} api.example.com") == [FAR, None]


def test_header_rules_reach_only_a_server_that_proves_the_name(heard, create):
    rules = {"api.example.com": setting(Token="exact"), "*.example.com": setting(Token="any", More="é")}
    sandbox = create(network={"rules": rules | {"elsewhere.test": setting(Token="unproven")}})
    assert sandbox.get_info().network["rules"]["api.example.com"] == setting(Token="exact")
    post = (
        "head -c 3M /dev/zero | curl -sf -H 'token: own' -H Kept:1 --data-binary @- 'https://api.example.com/a%20b?c'"
    )
    seen = json.loads(sandbox.commands.run(post).stdout)
    assert seen == {"at": FAR, "path": "/a%20b?c", "sha": hashlib.sha256(bytes(3 << 20)).hexdigest()}
    assert (heard[-1]["token"], heard[-1]["kept"], heard[-1].get("more")) == ("exact", "1", None)
    for client in (
        "python -c 'import urllib.request as u; u.urlopen(\"https://other.example.com\").read()'",
        "node -e 'fetch(\"https://other.example.com\").then((reply) => reply.json())'",
        "curl -sf https://other.example.com https://other.example.com",
    ):
        heard.clear()
        sandbox.commands.run(client)
        assert {(one["token"], one["more"].encode("latin-1").decode()) for one in heard} == {("any", "é")}
    heard.clear()
    astray = ["https://elsewhere.test", "-H Host:elsewhere.test https://api.example.com"]
    astray += [f"{how} https://api.example.com" for how in ("-X TRACE", "--request-target https://elsewhere.test/")]
    assert answered_at(sandbox, *astray, "http://api.example.com") == [None] * 4 + [FAR]
    assert ["token" in one for one in heard] == [False]
    sandbox.update_network({"deny_out": [EVERYWHERE], "allow_out": [FARTHER], "rules": rules})
    assert answered_at(sandbox, f"--resolve api.example.com:443:{FAR} https://api.example.com") == [None]


def test_secrets_are_filled_in_on_the_way_out(heard, server, create):
    def sent(options=""):
        assert answered_at(sandbox, f"{options} https://api.example.com") == [FAR]
        return [heard[-1].get(name) for name in ("named", "random")]

    server.api("POST", "/secrets", {"name": "Key", "value": "first$1"})
    hidden = server.api("POST", "/secrets", {"name": "other", "value": "second", "randomizedPlaceholder": True}).json
    headers = setting(Named="Bearer ${e2b.secrets.key}", Random=hidden["placeholder"], Name="${e2b.secrets.other}")
    sandbox = create(network=only("api.example.com", rules={"api.example.com": headers}))
    assert sent("-H Random:guess") == ["Bearer first$1", None] and "name" not in heard[-1]
    server.api("POST", "/secrets/key", {"value": "changed"})
    assert sent(f"-H 'Random: {hidden['placeholder']}'") == ["Bearer changed", "second"]
    assert not any(b"changed" in path.read_bytes() for path in server.state.glob("e2b/e2b.db*"))
    for unfit in ("a\r\nRandom: b", "x" * 9000):
        server.api("POST", "/secrets/key", {"value": unfit})
        assert sent() == [None, None]
    assert server.api("DELETE", "/secrets/key").status == 204 and sent("-H Named:own") == [None, None]


@pytest.mark.parametrize(
    ("network", "named"),
    [
        ({"allowOut": ["example.com"]}, "ALL_TRAFFIC"),
        ({"denyOut": ["example.com"]}, "denyOut takes no domain"),
        ({"allowOut": ["example.com:443"], "denyOut": [EVERYWHERE]}, "ports"),
        ({"rules": {"*": setting(a="b")}}, "is no domain"),
        ({"rules": {"a.test": setting(Host="b")}}, "'Host'"),
        ({"rules": {"a.test": setting(a="b\nc: d")}}, "one line"),
        ({"rules": {"a.test": setting(a="b") * 2}}, "one rule each"),
        ({"dnsServers": [FAR]}, "dnsServers"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused_by_name(server, network, named):
    reply = server.api("POST", "/sandboxes", {"templateID": "base", "network": network})
    assert reply.status == 400 and named in reply.json["message"]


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
