"""What a step reaches, in every kind of deployment. Every server lies in a namespace that the test made."""

import errno
import functools
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from support import HELPER_IMPORT, PYTHON, as_user, clean_env, wait_until
from support.hosts import deployed, gate_of
from support.world import (
    FAR,
    FAR_V6,
    FARTHER,
    HOST,
    HOST_ALIAS,
    HOST_V6,
    LINK_LOCAL,
    NAME_SERVER,
    OTHER_PRIVATE,
    OTHER_WEB_PORT,
    PRIVATE,
    PRIVATE_V6,
    SILENT,
    UDP_PORT,
    WEB_PORT,
    ip,
)

WITH_NAMESPACES = ("root", "pair", "user")
KINDS = (*WITH_NAMESPACES, "container", "no-userns")
OLDER_KINDS = ("root, Landlock 1", "user, Landlock 3", "container, Landlock 1")
REACHED = f"""
import socket
def is_reached(host, port={WEB_PORT}):
    try:
        with socket.create_connection((host, port), 20) as peer:
            peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            return peer.makefile("rb").read().endswith(b"hello")
    except OSError:
        return False
def error_of(action, *arguments):
    try: action(*arguments)
    except OSError as error: return error.errno
"""
HOLD = """
import json, os, time
def hold(value=None):
    with open("draft", "w") as file: json.dump(value, file)
    os.rename("draft", "up")
    while not os.path.exists("go"): time.sleep(0.01)
"""
PUBLIC = [FAR, FAR_V6, f"::ffff:{FAR}", "api.example.com", "six.example.com"]
OF_HOST = [HOST, HOST_V6, HOST_ALIAS, f"::ffff:{HOST}", "bridge.internal"]
LOOPBACK = ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "localhost", "home.example.com"]
INWARD = [PRIVATE, OTHER_PRIVATE, PRIVATE_V6, f"::ffff:{PRIVATE}", LINK_LOCAL, "inward.example.com", "db"]
EVERY_HOST = [*PUBLIC, FARTHER, "other.example.com", "elsewhere.test", "link.example.com", *OF_HOST, *LOOPBACK, *INWARD]


@pytest.fixture(scope="module")
def service_of(world):
    with ExitStack() as stack:

        @functools.cache
        def start(name):
            service = stack.enter_context(deployed(name))
            assert "Landlock" not in name or "not enforced: scopes" in service.log.read_text()
            return service

        yield start


@pytest.fixture(params=KINDS)
def host(request, service_of):
    return service_of(request.param)


def lacks(host, *names):
    return all(f"not enforced: {name}" in host.log.read_text() for name in names)


def has_unix_sockets(host):
    return not lacks(host, "slots", "socket_files") and not lacks(host, "mounts", "scopes")


def only(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True)


def bare(source):
    """The value of that step on the host, where nothing filters."""
    step = f"import json\nset_output = lambda value: print(json.dumps(value))\n{REACHED}{source}"
    return json.loads(subprocess.check_output([PYTHON, "-c", step], env=clean_env()))


def run(host, source, hosts=None, **options):
    return host.step(REACHED + source, guard={"allow_hosts": hosts}, **options)


def reached(host, hosts, allowed=None, port=WEB_PORT, **options):
    return run(host, f"set_output([one for one in {hosts} if is_reached(one, {port})])", allowed, **options)


@contextmanager
def held(host, source, expected):
    """Runs a step until it calls `hold(value)`, and gives that value. Then it goes on, and must set `expected`."""
    folder = host.workspace({"main.py": HELPER_IMPORT + REACHED + HOLD + source})
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(host.execute, folder)
        wait_until(lambda: (folder / "up").exists() or reply.done())
        assert not reply.done(), reply.result().raw
        try:
            yield json.loads((folder / "up").read_text())
        finally:
            (folder / "go").touch()
    assert reply.result().output == expected


def test_without_the_gate_every_host_is_reached(world):
    assert bare(f"set_output([one for one in {EVERY_HOST} if is_reached(one)])") == EVERY_HOST


@only(*KINDS, *OLDER_KINDS)
@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_by_default_only_public_addresses_are_reached(world, host, engine):
    world.at_host.reached.clear()
    world.far.reached.clear()
    reply = reached(host, [*PUBLIC, *OF_HOST, *LOOPBACK, *INWARD], engine=engine)
    assert (reply.output, reply.data["engine"]) == (PUBLIC, "warm" if engine == "auto" else "cold")
    assert world.at_host.reached == [] and set(world.far.reached) == {FAR, FAR_V6}
    for named in (f"{HOST}:{WEB_PORT}", f"[{PRIVATE_V6}]:{WEB_PORT}", f"127.0.0.1:{WEB_PORT}"):
        assert f'add "{named}" to allow_hosts' in reply.data["stderr"]
    assert f"{PRIVATE}:{WEB_PORT}, the address of inward.example.com" in reply.data["stderr"]


@only("root", "container")
@pytest.mark.parametrize(
    ("allowed", "expected"),
    [
        ([], []),
        (["API.example.com"], ["api.example.com"]),
        ([f"*.example.com:{WEB_PORT}"], ["api.example.com", "six.example.com", "other.example.com"]),
        (["*.example.com:1", f"{FAR}:1"], []),
        ([f"127.0.0.1:{WEB_PORT}"], ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "localhost"]),
        (["10.1.0.0/16", FAR_V6], [FAR_V6, PRIVATE, f"::ffff:{PRIVATE}"]),
        (["0.0.0.0/0"], [FAR, f"::ffff:{FAR}", FARTHER]),
        (["db", "home.example.com", "link.example.com"], ["db"]),
        (["bridge.internal"], [HOST, f"::ffff:{HOST}", "bridge.internal"]),
        (["*", PRIVATE_V6], [*PUBLIC, FARTHER, "other.example.com", "elsewhere.test", PRIVATE_V6]),
    ],
)
def test_a_list_opens_only_what_it_names(host, allowed, expected):
    # Addresses go first: a name that was looked up opens its address.
    ordered = sorted(EVERY_HOST, key=lambda one: one[0].isalpha() and ":" not in one)
    assert sorted(reached(host, ordered, allowed).output) == sorted(expected)


def test_a_refusal_names_the_entry_that_would_allow_it(host):
    allowed = [f"api.example.com:{WEB_PORT}", f"127.0.0.1:{WEB_PORT}"]
    step = f"set_output([is_reached('api.example.com', {OTHER_WEB_PORT}), *map(is_reached, ['a.test', 'localhost'])])"
    reply = run(host, step, allowed)
    assert reply.output == [False, False, True]
    assert reply.data["stderr"].splitlines() == [
        f'[network] refused {named}; to allow it, add "{named}" to allow_hosts, or pass --allow-host'
        for named in (f"api.example.com:{OTHER_WEB_PORT}", "a.test")
    ]
    assert reached(host, ["api.example.com"], ["api.example.com"], OTHER_WEB_PORT).output == ["api.example.com"]


def test_an_address_that_the_host_gains_is_closed_at_once(host):
    assert reached(host, [FARTHER]).output == [FARTHER]
    ip(f"addr add {FARTHER} dev lo")
    try:
        assert bare(f"set_output(is_reached('{FARTHER}'))") and reached(host, [FARTHER]).output == []
        assert reached(host, [FARTHER, FAR], ["198.51.100.0/24"]).output == [FAR]
    finally:
        ip(f"addr del {FARTHER}/32 dev lo")


def test_a_redirect_is_no_way_out(host):
    follow = f"curl -sL http://api.example.com:{WEB_PORT}/to?http://%s:{WEB_PORT}/; echo :$?; "
    command = "".join(follow % target for target in (FARTHER, PRIVATE, "127.0.0.1"))
    assert subprocess.check_output(command, shell=True, text=True, env=clean_env()).split() == ["hello:0"] * 3
    assert host.shell(command).data["stdout"].split() == ["hello:0", ":7", ":7"]


def test_no_datagram_leaves(world, host):
    step = f"""
def send(host): socket.socket(type=socket.SOCK_DGRAM).sendto(b"hi", (host, {UDP_PORT}))
def send_connected(host):
    sender = socket.socket(type=socket.SOCK_DGRAM); sender.connect((host, {UDP_PORT})); sender.send(b"hi")
set_output([error_of(way, host) for way in (send, send_connected) for host in ("{FAR}", "127.0.0.1")])
"""
    run(host, step)
    run(host, step, [FAR, "127.0.0.1"])
    bare(step.replace('b"hi"', 'b"bare"'))
    for datagrams in (world.datagrams_far_away, world.datagrams_at_host):
        datagrams.settimeout(30)
        assert [datagrams.recv(9), datagrams.recv(9)] == [b"bare"] * 2


def test_the_name_server_hears_only_of_listed_names(world, host):
    step = f"""
query = b"\\7\\7\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\3ApI\\7example\\3com\\0\\0\\1\\0\\1" + b"smuggled"
with socket.create_connection(("{NAME_SERVER}", 53), 20) as stream:
    stream.sendall(len(query).to_bytes(2, "big") + query)
    answer = stream.recv(999)
error_of(socket.getaddrinfo, "_smuggled._tcp.api.example.com", 1)
set_output([answer[2:4] == query[:2] and b"ApI" in answer, error_of(socket.getaddrinfo, "smuggled.test", 1)])
"""
    world.asked.clear()
    assert bare(step) == [True, socket.EAI_NONAME] and sum(b"smuggled" in query for _, query in world.asked) > 1
    world.asked.clear()
    assert run(host, step, ["api.example.com"]).output == [True, socket.EAI_NONAME]
    assert [(name, b"smuggled" in query) for name, query in world.asked] == [("api.example.com", False)]


def test_look_ups_give_what_the_host_gets(host):
    step = """
def look_up(name, family, flags):
    try: return sorted({found[4][0] for found in socket.getaddrinfo(name, 1, family, flags=flags)})
    except OSError as error: return error.errno
names = ["api.example.com", "six.example.com", "many.example.com", "db", "missing.test"]
set_output([look_up(n, f, flags) for n in names for f in (0, 2, 10) for flags in (0, socket.AI_ADDRCONFIG)])
"""
    assert run(host, step).output == bare(step)


def test_the_other_ways_to_connect_are_closed(world, host):
    step = f"""
import ctypes
def fast_open(): socket.socket().sendto(b"GET", socket.MSG_FASTOPEN, ("{PRIVATE}", {WEB_PORT}))
def multipath(): socket.socket(proto=262).connect(("{PRIVATE}", {WEB_PORT}))
def outside(): return socket.create_connection(("{FAR}", {WEB_PORT}))
def anew():
    used = outside()
    ctypes.CDLL(None).connect(used.fileno(), bytes(16), 16)
    used.connect(("{PRIVATE}", {WEB_PORT}))
def listening():
    used = outside()
    ctypes.CDLL(None).connect(used.fileno(), bytes(16), 16)
    used.listen()
def routed(): used = outside(); used.setsockopt(0, socket.IP_OPTIONS, bytes([1, 1, 1, 0]))
def data_in_syn(): socket.socket().setsockopt(6, 30, 1)
set_output([error_of(way) for way in (fast_open, anew, routed, data_in_syn, listening, multipath)])
"""
    # Some kernels refuse the last two by themselves.
    assert bare(step)[:4] == [None] * 4
    wait_until(lambda: PRIVATE in world.far.reached)
    assert bare(f"set_output(is_reached('{FAR}'))")
    world.far.reached.clear()
    assert None not in run(host, step).output and PRIVATE not in world.far.reached
    vsock = run(host, "set_output(error_of(socket.socket, socket.AF_VSOCK))").output
    assert vsock in (errno.EAFNOSUPPORT, errno.EACCES)


@only(*KINDS, *OLDER_KINDS[:2])
def test_a_socket_that_changes_under_the_gate_reaches_nothing(world, host):
    step = f"""
import ctypes, os, struct, threading, time
libc, ESTABLISHED, CLOSED = ctypes.CDLL(None), 1, 7
def address(host): return struct.pack("H", 2) + struct.pack("!H", {WEB_PORT}) + socket.inet_aton(host) + bytes(8)
tcp, unix = socket.socket(), socket.socket(socket.AF_UNIX) if {has_unix_sockets(host)} else socket.socketpair()[0]
tcp.setblocking(False); tcp.connect_ex(("{SILENT}", 1))
def race(target, has_won):
    number, end = os.dup(unix.fileno()), time.monotonic() + 0.5
    def change():
        while time.monotonic() < end:
            libc.dup2(tcp.fileno(), number); libc.dup2(unix.fileno(), number)
    threading.Thread(target=change).start()
    while time.monotonic() < end and not has_won():
        libc.connect(number, target, 16)
def state(): return tcp.getsockopt(6, socket.TCP_INFO, 1)[0]
race(bytes(16), lambda: state() == CLOSED)
race(address("{PRIVATE}"), lambda: state() == ESTABLISHED)
set_output(state() == ESTABLISHED)
"""
    world.far.reached.clear()
    assert run(host, step).output is False and world.far.reached == []


@only("root", *OLDER_KINDS[:2])
def test_sockets_that_stay_inside_connect_as_ever(host):
    step = """
import errno, os, struct
def listener(name):
    made = socket.socket(socket.AF_UNIX); made.bind(name); made.listen(); return made
def unix(name): return error_of(socket.socket(socket.AF_UNIX).connect, name)
os.mkdir("é"); os.symlink("/tmp/s", "link"); os.symlink("../../outside", "é/out")
kept = [listener(name) for name in ("é/s", "/tmp/s", "\\0abstract")]
os.chdir("é")
reached = [unix(name) for name in ("s", "../é/s", "/tmp/s", "../link", "\\0abstract")]
peer = struct.unpack("3i", kept[0].accept()[0].getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1:]
server, client = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 0)); client.connect(server.getsockname()); client.send(b"x")
missed = [errno.errorcode[unix(name)] for name in ("gone", "../main.py", "out", "../../outside", OUTSIDE)]
set_output([reached, peer == (os.getuid(), os.getgid()), server.recv(1).decode(), missed])
"""
    folder = host.workspace()
    outside = folder.parent / "outside"
    (folder / "main.py").write_text(f"{HELPER_IMPORT}{REACHED}OUTSIDE = {str(outside)!r}{step}")
    (folder / "main.py").chmod(0o666)
    with socket.socket(socket.AF_UNIX) as ungranted:
        ungranted.bind(str(outside))
        ungranted.listen()
        outside.chmod(0o777)
        assert host.execute(folder).output == [[None] * 5, True, "x", ["ENOENT", "ECONNREFUSED", *["ENOENT"] * 3]]


@only("root", *OLDER_KINDS[:2])
def test_a_wait_for_a_full_unix_listener_holds_up_no_other_call(host):
    step = """
import errno, os, signal, struct, threading, time
server = socket.socket(socket.AF_UNIX); server.bind("s"); server.listen(0)
first, hasty, alarmed, patient = (socket.socket(socket.AF_UNIX) for _ in range(4))
first.connect("s")
hasty.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50000))
timed_out = error_of(hasty.connect, "s")
def ring(*_): raise OSError(errno.ETIME, "")
signal.signal(signal.SIGALRM, ring); signal.setitimer(signal.ITIMER_REAL, 0.2)
rang = error_of(lambda: (alarmed.connect("s"), time.sleep(9)))
waiter = threading.Thread(target=patient.connect, args=["s"]); waiter.start(); time.sleep(0.1)
socket.create_server(("127.0.0.1", 0)).close()
server.accept(); waiter.join()
set_output([timed_out, rang, os.get_blocking(patient.fileno()), patient.send(b"x")])
"""
    assert run(host, step, timeout=30).output == [errno.EAGAIN, errno.ETIME, True, 1]


@only("user", *OLDER_KINDS[:2])
def test_a_connection_inside_is_made_with_the_commands_own_rights(host):
    step = """
import os
server = socket.socket(socket.AF_UNIX); server.bind("shut"); server.listen(); os.chmod("shut", 0)
to_group = error_of(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).connect, (0, 1))
set_output([error_of(socket.socket(socket.AF_UNIX).connect, "shut"), to_group])
"""
    assert run(host, step).output == [errno.EACCES, errno.EPERM]


@only(*KINDS, OLDER_KINDS[2])
def test_connect_behaves_as_it_does_on_the_host(host):
    step = f"""
import asyncio, ctypes, os, select, signal, struct, tempfile, threading
seen = {{}}
far, closed, silent = ("{FAR}", {WEB_PORT}), ("{FAR}", 9), ("{SILENT}", 9)
one = socket.socket(); one.set_inheritable(True)
options = [(1, socket.SO_KEEPALIVE, 1), (6, socket.TCP_NODELAY, 1), (6, socket.TCP_KEEPIDLE, 77)]
for option in options: one.setsockopt(*option)
seen["again"] = [error_of(one.connect, closed), error_of(one.connect, far), error_of(one.connect, far)]
seen["kept"] = [one.getpeername(), one.get_inheritable(), os.get_blocking(one.fileno())]
seen["options"] = [one.getsockopt(*option[:2]) for option in options]
for name, peer in dict(far=far, closed=closed, silent=silent).items():
    quick = socket.socket(); quick.setblocking(False)
    seen[name] = [quick.connect_ex(peer), bool(select.select([], [quick], [], 0.1 if peer == silent else 20)[1])]
    seen[name] += [quick.getsockopt(1, socket.SO_ERROR), quick.get_inheritable(), os.get_blocking(quick.fileno())]
seen["pending"] = quick.connect_ex(silent)
quick = socket.socket(); quick.setblocking(False); quick.connect_ex(closed); select.select([], [quick], [], 20)
seen["failed"] = [quick.connect_ex(closed), quick.connect_ex(closed)]
slow = socket.socket(); slow.setsockopt(1, socket.SO_SNDTIMEO, struct.pack("ll", 1 << 22, 0)); slow.connect(far)
with socket.create_server(("127.0.0.1", 0)) as server:
    seen["in use"] = error_of(socket.create_connection(server.getsockname()).connect, far)
if {has_unix_sockets(host)}:
    unix, name = [socket.socket(socket.AF_UNIX) for _ in range(2)], tempfile.mkdtemp() + "/late"
    seen["unix"] = [error_of(unix[0].connect, name), unix[1].bind(name), unix[1].listen(), unix[0].connect(name)]
seen["interfaces"] = {lacks(host, "mounts", "scopes")} or (1, "lo") in socket.if_nameindex()
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
patient = socket.socket(); patient.setsockopt(1, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50000))
seen["send timeout"] = patient.connect_ex(silent)
def interrupt(*_): raise OSError(999, "alarm")
signal.signal(signal.SIGALRM, interrupt); signal.setitimer(0, 0.1)
seen["alarm"] = error_of(socket.socket().connect, silent)
threading.Thread(target=socket.socket().connect, args=[silent], daemon=True).start()
seen["source"] = socket.create_connection(far, source_address=("0.0.0.0", 0)).getpeername()
async def fetch():
    reader, writer = await asyncio.open_connection("api.example.com", {WEB_PORT})
    writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
    return (await reader.read()).endswith(b"hello")
async def many(): return sum(await asyncio.gather(*(fetch() for _ in range(50))))
seen["asyncio"] = asyncio.run(many())
set_output(seen)
"""
    assert run(host, step).output == bare(step)


def test_a_steps_own_servers_work(host):
    step = f"""
import errno
def echoes(bound, dialled, **options):
    with socket.create_server(bound, **options) as server:
        client = socket.create_connection((dialled, bound[1] or server.getsockname()[1]))
        server.accept()[0].sendall(b"own")
        return client.recv(9) == b"own"
six = dict(family=socket.AF_INET6)
seen = [echoes(("127.0.0.1", 0), "localhost"), echoes(("", {WEB_PORT}), "127.0.0.1")]
seen += [echoes(("::1", 8000), "::1", **six)]
seen += [echoes(("::", 8000), "127.0.0.1", dualstack_ipv6=True, **six), is_reached("127.0.0.1", 8000)]
with socket.create_server(("127.0.0.1", 8000)):
    seen.append(error_of(socket.create_server, ("127.0.0.1", 8000)) == errno.EADDRINUSE)
set_output(seen)
"""
    assert run(host, step).output == [True, True, True, True, False, True]


def test_a_steps_own_unix_sockets_work_wherever_it_can_be_kept_from_its_users(host):
    step = """
import multiprocessing, os
with socket.socket(socket.AF_UNIX) as server, multiprocessing.Manager() as manager:
    server.bind("own.sock"); server.listen()
    client = socket.socket(socket.AF_UNIX); client.connect("own.sock")
    peer = int.from_bytes(client.getsockopt(1, socket.SO_PEERCRED, 12)[4:8], "little")
    set_output([manager.list([1])[0], peer == os.getuid()])
"""
    if has_unix_sockets(host):
        assert run(host, step).output == [1, True]
    else:
        assert run(host, "set_output(error_of(socket.socket, socket.AF_UNIX))").output == errno.EACCES


def test_a_steps_ports_are_its_own(host):
    step = f"""
servers = [socket.create_server(("", 8123)), socket.create_server(("::1", {host.port}), family=socket.AF_INET6)]
hold([server.getsockname()[1] for server in servers])
set_output(1)
"""
    with held(host, step, 1) as ports:
        dial = f"[error_of(socket.create_connection, ('localhost', port)) for port in {[8123, host.port, *ports]}]"
        other = run(host, f"set_output([{dial}, error_of(socket.create_server, ('', 8123))])", user="user-b")
        assert other.output == [[errno.ECONNREFUSED] * 4, None]
        for address in (("::1", host.port), (HOST, 8123)):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(address)


@only("root", "container")
def test_a_command_has_a_limited_number_of_connections(host):
    step = f"""
def dial():
    held.append(socket.socket()); held[-1].setblocking(False)
    return held[-1].connect_ex(("{SILENT}", 9))
held = []
errors = [dial() for _ in range(1025)]
held.clear()
set_output([errors.count({errno.EINPROGRESS}), errors[-1], is_reached("{FAR}")])
"""
    reply = run(host, step)
    assert reply.output == [1024, errno.EMFILE, True] and "may have 1024 open" in reply.data["stderr"]


@only("root", "container")
def test_the_hosts_firewall_sees_the_slots_uid(host):
    step = f"import os; peer = socket.create_connection(('{FAR}', {WEB_PORT}))\n"
    assert run(host, step + "set_output(os.fstat(peer.fileno()).st_uid == os.getuid() != 0)").output


@only(*WITH_NAMESPACES)
def test_a_client_may_ask_any_name_server_and_gets_the_hosts(world, host):
    step = """
asking = socket.socket(type=socket.SOCK_DGRAM); asking.settimeout(20)
asking.sendto(b"\\7\\7\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\3api\\7example\\3com\\0\\0\\1\\0\\1", ("203.0.113.53", 53))
answer, sender = asking.recvfrom(999)
set_output([socket.inet_ntoa(answer[-4:]), sender[0]])
"""
    assert run(host, step).output == [FAR, "203.0.113.53"]


@only("root")
@pytest.mark.parametrize(
    ("guard", "named"),
    [
        ({"allow_hosts": ["https://a.example"]}, "folder_guard.allow_hosts, 'https://a.example' is not a host"),
        ({"allow_hosts": "a.example"}, "allow_hosts must be an array"),
        ({"allow_hosts": ["a.example"], "deny_network": True}, "leave one of them out"),
        ({"allow_host": ["a.example"]}, "use folder_guard.allow_hosts"),
    ],
)
def test_a_faulty_list_is_refused(host, guard, named):
    reply = host.shell("true", guard=guard)
    assert reply.status == 400 and named in reply.raw.decode()


@only("root")
def test_an_ipv4_address_behind_nat64_counts_as_itself(world, host):
    translated = [f"64:ff9b::{one}" for one in (FAR, HOST, PRIVATE)]
    with world.far_away():
        ip(*(f"addr add {one} dev far nodad" for one in translated))
    assert bare(f"set_output([*map(is_reached, {translated})])") == [True] * 3
    assert reached(host, translated).output == translated[:1]


@only("container", "no-userns")
def test_a_listener_that_is_shut_down_keeps_its_port_and_leads_nowhere(host):
    step = """
server = socket.create_server(("127.0.0.1", 0)); place = server.getsockname(); server.shutdown(socket.SHUT_RD)
hold(place[1])
set_output(error_of(socket.create_connection, place))
"""
    with held(host, step, errno.ECONNREFUSED) as port, pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", port))


@only("root")
def test_calls_that_were_given_up_hold_nothing_of_the_gates(host):
    step = """
import signal
def give_up(*_): raise TimeoutError
signal.signal(signal.SIGALRM, give_up)
full = socket.create_server(("127.0.0.1", 0), backlog=0); first = socket.create_connection(full.getsockname())
def try_once(): signal.setitimer(0, 0.005); socket.socket().connect(full.getsockname())
for _ in range(20): error_of(try_once)
hold()
set_output(1)
"""
    gate = f"/proc/{gate_of(host)}"
    with held(host, step, 1):
        wait_until(lambda: len(os.listdir(f"{gate}/fd")) < 20, "the gate to let go", 10)
    wait_until(lambda: len(os.listdir(f"{gate}/task")) == 1 and len(os.listdir(f"{gate}/fd")) <= 5, "the gate to rest")


@only("user")
def test_a_gate_that_can_start_no_thread_fails_that_command_alone(host):
    assert reached(host, [FAR]).output == [FAR]
    limit = ["prlimit", "--pid", str(gate_of(host))]
    before = subprocess.check_output([*limit, "--nproc", "--noheadings", "-o", "SOFT"], text=True, **as_user(host.uid))
    subprocess.run([*limit, "--nproc=1:"], check=True, **as_user(host.uid))
    try:
        reply = reached(host, [FAR])
    finally:
        subprocess.run([*limit, f"--nproc={before.strip()}:"], check=True, **as_user(host.uid))
    assert reply.output == [] and "has lost its network" in reply.data["stderr"]
    assert reached(host, [FAR]).output == [FAR]
