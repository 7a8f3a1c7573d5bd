"""Hears from each execution of a node, outside the product, and can hold it there."""

import json
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wait_until


class Visit:
    def __init__(self, name, run_folder):
        self.name, self.run_folder = name, run_folder
        self.released = threading.Event()
        self.waits = False

    @property
    def is_held(self):
        return self.waits and not self.released.is_set()

    def is_on(self, worker):
        return self.run_folder.startswith(f"{worker.work}/")


class Witness(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.visits = []
        self.holds = lambda visit: False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, code):
        """Gives the code `visit(name)`, which returns once the witness lets it."""
        return textwrap.dedent(f"""
            import socket
            def visit(name):
                body = json.dumps([name, os.environ["RUN_FOLDER"]]).encode()
                with socket.create_connection(("127.0.0.1", {self.server_port})) as line:
                    line.sendall(b"POST / HTTP/1.0\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(body), body))
                    line.recv(1)
            """) + textwrap.dedent(code)

    def named(self, name):
        return [visit for visit in self.visits if visit.name == name]

    def wait_for(self, name, number=1):
        return wait_until(lambda: self.named(name)[number - 1 :], f"visit {number} of {name}", 120)[0]

    def release_all(self):
        self.holds = lambda visit: False
        for visit in self.visits:
            visit.released.set()

    def __exit__(self, *_):
        self.release_all()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        visit = Visit(*json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.visits.append(visit)
        visit.waits = self.server.holds(visit)
        if visit.waits:
            visit.released.wait()
