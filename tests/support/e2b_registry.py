"""An OCI registry on loopback, and small images for it."""

import base64
import contextlib
import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading

LOGIN = {"username": "reader", "password": "s3cret:word"}
_PROGRAMS = "bash sh cat chmod chown cp cut find grep gzip id ls mkdir mv rm tar touch"


def archive(*entries):
    """A tar. An entry is a name and its content, and perhaps a dict of `TarInfo`'s attributes."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content, *more in entries:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            for key, value in (more[0] if more else {}).items():
                setattr(entry, key, value)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def link(name, target):
    return name, b"", {"type": tarfile.SYMTYPE, "linkname": str(target)}


@functools.cache
def small_system():
    """A layer with a few of the host's programs, and no package manager."""
    files = {f"/bin/{name}": shutil.which(name, path="/usr/bin:/bin") for name in _PROGRAMS.split()}
    needed = subprocess.run(["ldd", *files.values()], capture_output=True, text=True, check=True).stdout
    files |= {library: library for library in re.findall(r"(/\S+) \(0x", needed)}
    entries = [("etc/passwd", b"root:x:0:0::/root:/bin/bash\n"), ("etc/group", b"root:x:0:\n")]
    for name, source in files.items():
        with open(source, "rb") as content:
            entries.append((name[1:], content.read(), {"mode": 0o755}))
    return archive(*entries)


def _digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Registry(http.server.ThreadingHTTPServer):
    """Repositories below `private/` take LOGIN. `served` has what lies below /v2/, and `asked` each path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pages)
        self.served, self.asked = {}, []
        self.address = f"127.0.0.1:{self.server_port}"

    @contextlib.contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        with self:
            yield self
            self.shutdown()

    def push(self, repository, *layers, env=()):
        """Returns the image's name."""

        def blob(kind, content):
            self.served[f"{repository}/blobs/{_digest(content)}"] = content
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": _digest(content), "size": len(content)}

        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
            "os": "linux",
            "config": {"Env": list(env)},
            "rootfs": {"type": "layers", "diff_ids": [_digest(layer) for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": _Pages.MANIFEST,
            "config": blob("config.v1+json", json.dumps(config).encode()),
            "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer, 0)) for layer in layers],
        }
        self.served[f"{repository}/manifests/1"] = json.dumps(manifest).encode()
        return f"{self.address}/{repository}:1"


class _Pages(http.server.BaseHTTPRequestHandler):
    MANIFEST = "application/vnd.oci.image.manifest.v1+json"

    def do_GET(self):
        path = self.path.removeprefix("/v2/")
        self.server.asked.append(path)
        known = self.headers["Authorization"] == "Basic " + base64.b64encode(":".join(LOGIN.values()).encode()).decode()
        status, body = 200, self.server.served.get(path)
        if not path or (path.startswith("private/") and not known):
            status, body = 401, b'{"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}'
        elif body is None:
            status, body = 404, b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}'
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.send_header("Content-Type", self.MANIFEST if status == 200 else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        # A client tries TLS first.
        if self.rfile.peek(1)[:1] != b"\x16":
            super().handle()

    def log_message(self, *_):
        pass
