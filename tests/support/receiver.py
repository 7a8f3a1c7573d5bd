"""Takes callbacks on loopback, and checks them with Standard Webhooks' own library."""

import base64
import functools
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from support import wait_until

SECRET = "whsec_" + base64.b64encode(b"a key that only these tests have").decode()


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.flags, self.env = ["--callback-host", self.host], {"SLOTRUN_WEBHOOK_SECRET": SECRET}
        self.posts, self.statuses = defaultdict(list), {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, name, *statuses):
        """It answers with these in turn, and then with 200."""
        self.statuses["/" + name] = list(statuses)
        return f"http://{self.host}/{name}"

    def wait_for(self, name, count=1):
        """The id and the run of each post that was signed rightly."""
        wait_until(lambda: len(self.posts["/" + name]) >= count, f"callback {count} to {name}", 120)
        return list(self.posts["/" + name])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        run = Webhook(SECRET).verify(self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
        statuses = self.server.statuses[self.path]
        self.server.posts[self.path].append((self.headers["webhook-id"], run))
        self.send_response(statuses.pop(0) if statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


receiver = functools.cache(Receiver)
