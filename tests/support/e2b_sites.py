"""Web servers on ports 80 and 443 that tell what they were sent, and a certificate for some of their names."""

import contextlib
import hashlib
import http.server
import json
import os
import socketserver
import ssl
import subprocess
import threading

CERTIFIED = ("api.example.com", "other.example.com", "inward.example.com")


class Authority:
    """`java_options` make a service trust it."""

    def __init__(self, folder):
        self.certificate, self._key, store = folder / "site.pem", folder / "site-key.pem", folder / "trusted.p12"
        new = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", self._key]
        names = ["-subj", "/O=sites", "-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in CERTIFIED)]
        keytool = [f"{os.environ['JAVA_HOME']}/bin/keytool", "-importcert", "-noprompt", "-storepass", "public"]
        for command in (
            ["openssl", "req", "-x509", *new, *names, "-out", self.certificate],
            [*keytool, "-file", self.certificate, "-keystore", store],
        ):
            subprocess.run(command, check=True, capture_output=True)
        self.java_options = f"-Djavax.net.ssl.trustStore={store} -Djavax.net.ssl.trustStorePassword=public"

    @contextlib.contextmanager
    def sites(self):
        """On every address of this thread's namespace. Yields the headers of each request so far."""
        tls, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        tls.load_cert_chain(self.certificate, self._key)
        with contextlib.ExitStack() as stack:
            for port in (80, 443):
                server = stack.enter_context(_Site(("", port), _Echo))
                server.heard = heard
                if port == 443:
                    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
                threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
                stack.callback(server.shutdown)
            yield heard


class _Site(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        pass


class _Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        self.server.heard.append(headers)
        seen = {"at": self.request.getsockname()[0], "path": self.path, "sha": hashlib.sha256(sent).hexdigest()}
        body = json.dumps(seen).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
