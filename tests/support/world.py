"""A network namespace that plays the host, wired to one that plays all the rest: the internet, a LAN and its DNS."""

import contextlib
import ctypes
import http.server
import os
import socket
import socketserver
import struct
import subprocess
import threading
from ipaddress import ip_address

from . import new_folder, require_root

HOST, HOST_V6, HOST_ALIAS = "198.51.100.1", "2001:db8::1", "192.0.2.77"
FAR, FARTHER, FAR_V6 = "198.51.100.2", "198.51.100.3", "2001:db8::2"
PRIVATE, OTHER_PRIVATE, PRIVATE_V6, LINK_LOCAL = "10.1.0.5", "192.168.7.7", "fd12::5", "169.254.7.7"
NAME_SERVER = "10.1.0.53"
# Public, and it drops all that is sent to it.
SILENT = "198.51.100.99"
WEB_PORT, OTHER_WEB_PORT, UDP_PORT = 7001, 7003, 7002
NAMES = {
    "api.example.com": [FAR],
    "other.example.com": [FARTHER],
    "six.example.com": [FAR_V6],
    "inward.example.com": [PRIVATE],
    "home.example.com": ["127.0.0.1"],
    "link.example.com": [LINK_LOCAL],
    "db.corp.test": [PRIVATE],
    "elsewhere.test": [FARTHER],
    "many.example.com": [FAR, *(f"203.0.113.{last}" for last in range(100))],
}
_NEW_NET, _NEW_MOUNTS, _OWN_FOLDERS = 0x40000000, 0x20000, 0x200
_libc = ctypes.CDLL(None)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Web(http.server.ThreadingHTTPServer):
    """On every address of its namespace. `reached` has the address that each connection came to."""

    address_family, request_queue_size = socket.AF_INET6, 2048

    def __init__(self, port):
        super().__init__(("::", port), Pages)
        self.reached, self.files = [], {}

    def server_bind(self):
        # Its parent's would look the host's name up.
        socketserver.TCPServer.server_bind(self)

    def verify_request(self, request, _):
        self.reached.append(request.getsockname()[0].removeprefix("::ffff:"))
        return True

    def handle_error(self, *_):
        pass


class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        body = self.server.files.get(path, b"hello" if path == "/" else None)
        self.send_response(302 if path == "/to" else 404 if body is None else 200)
        self.send_header(*(("Location", query) if path == "/to" else ("Content-Type", "text/html")))
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _answer(query, asked, most):
    end = query.index(b"\0", 12)
    labels, at = [], 12
    while at < end:
        labels.append(query[at + 1 : at + 1 + query[at]].decode())
        at += 1 + query[at]
    name, kind = ".".join(labels), query[end + 1 : end + 3]
    asked.append((name, query))
    packed = [ip_address(address).packed for address in NAMES.get(name, [])]
    wanted = [address for address in packed if len(address) == {b"\0\1": 4, b"\0\x1c": 16}.get(kind)]
    records = b"".join(b"\xc0\x0c" + kind + struct.pack("!HIH", 1, 60, len(one)) + one for one in wanted)
    fits = len(records) < most
    flags = 0x8180 | (0 if name in NAMES else 3) | (0 if fits else 0x200)
    head = query[:2] + struct.pack("!5H", flags, 1, len(wanted) * fits, 0, 0)
    return head + query[12 : end + 5] + records * fits


class World(contextlib.ExitStack):
    """Moves this thread into the host's namespace, and with it every service and client that it starts."""

    def __enter__(self):
        require_root()
        with contextlib.ExitStack() as self._so_far:
            self._make()
            self.push(self._so_far.pop_all())
        return self

    def _make(self):
        stack = self._so_far
        stack.callback(_libc.setns, self._namespace("net"), _NEW_NET)
        assert _libc.unshare(_NEW_NET) == 0
        host = self._namespace("net")
        self.at_host, self.datagrams_at_host = self._serve(Web(WEB_PORT)), self._datagrams()
        assert _libc.unshare(_NEW_NET) == 0
        self._far = self._namespace("net")
        ip(f"link add far type veth peer name near netns /proc/{os.getpid()}/fd/{host}", "link set far up")
        ip(*(f"addr add {one}/24 dev far" for one in (FAR, FARTHER)), f"addr add {FAR_V6}/64 dev far nodad")
        ip(*(f"addr add {one} dev far" for one in (PRIVATE, OTHER_PRIVATE, LINK_LOCAL, NAME_SERVER)), "link set lo up")
        ip(f"addr add {PRIVATE_V6} dev far nodad", f"route add default via {HOST}")
        self.far, self.far_too = self._serve(Web(WEB_PORT)), self._serve(Web(OTHER_WEB_PORT))
        self.datagrams_far_away = self._datagrams()
        self._serve_names()
        assert _libc.setns(host, _NEW_NET) == 0
        ip("link set lo up", "link set near up", f"addr add {HOST}/24 dev near", f"addr add {HOST_ALIAS} dev lo")
        ip(f"addr add {HOST_V6}/64 dev near nodad", f"route add default via {FAR}", f"route add default via {FAR_V6}")
        ip(f"neigh add {SILENT} lladdr 02:00:00:00:00:99 dev near")
        self._use_own_names()

    @contextlib.contextmanager
    def far_away(self):
        """What is started meanwhile lies there."""
        with open("/proc/thread-self/ns/net") as host:
            assert _libc.setns(self._far, _NEW_NET) == 0
            try:
                yield
            finally:
                assert _libc.setns(host.fileno(), _NEW_NET) == 0

    def _namespace(self, kind):
        return self._so_far.enter_context(open(f"/proc/thread-self/ns/{kind}")).fileno()

    def _serve(self, server):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self._so_far.enter_context(server)
        self._so_far.callback(server.shutdown)
        return server

    def _datagrams(self):
        datagrams = self._so_far.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        datagrams.bind(("", UDP_PORT))
        return datagrams

    def _serve_names(self):
        """`asked` has each name that the name server heard of, with the whole query."""
        asked = self.asked = []

        class ByDatagram(socketserver.DatagramRequestHandler):
            def handle(self):
                self.wfile.write(_answer(self.packet, asked, 400))

        class ByStream(socketserver.StreamRequestHandler):
            def handle(self):
                while length := self.rfile.read(2):
                    answer = _answer(self.rfile.read(int.from_bytes(length, "big")), asked, 60000)
                    self.wfile.write(len(answer).to_bytes(2, "big") + answer)

        self._serve(socketserver.UDPServer((NAME_SERVER, 53), ByDatagram))
        self._serve(socketserver.TCPServer((NAME_SERVER, 53), ByStream))

    def _use_own_names(self):
        mounts, folder = self._namespace("mnt"), new_folder()
        cwd = os.getcwd()

        def leave():
            assert _libc.unshare(_OWN_FOLDERS) == 0 and _libc.setns(mounts, _NEW_MOUNTS) == 0
            os.chdir(cwd)
            subprocess.run(["rm", "-rf", folder], check=True)

        assert _libc.unshare(_NEW_MOUNTS) == 0
        self._so_far.callback(leave)
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        files = {
            "resolv.conf": f"nameserver {NAME_SERVER}\nsearch corp.test\n",
            "hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n{HOST} bridge.internal\n",
        }
        for name, text in files.items():
            (folder / name).write_text(text)
            subprocess.run(["mount", "--bind", folder / name, f"/etc/{name}"], check=True)
