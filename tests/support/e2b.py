"""A service with an E2B port, and the official clients to drive it."""

import contextlib
import fcntl
import functools
import hashlib
import http.client
import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

from support import PYTHON, ROOT, Reply, Service, require, require_root
from support.hosts import cgroups_named

CLIENTS = ROOT / "tests/e2b/clients"
URL_VARIABLES = ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slotrun"
# A new sandbox folder links to every file of its templates, which takes seconds. So services hand those links on.
SPARE_LAYERS = CACHE / "test-layers"


@functools.cache
def installed(name):
    """The folder that holds the clients of one tuple, installed from their lock files."""
    require(shutil.which("npm"), "Node.js 20 with npm, for the TypeScript clients")
    locks = [CLIENTS / name / file for file in ("requirements.txt", "package.json", "package-lock.json")]
    digest = hashlib.sha256(b"".join(lock.read_bytes() for lock in locks)).hexdigest()[:12]
    folder = CACHE / f"e2b-clients-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".turn").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # test files run side by side
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for lock in locks:
                shutil.copy(lock, folder)
            pip = [PYTHON, "-m", "pip", "install", "-q", "--require-hashes", "--target", "python", "-r", locks[0]]
            subprocess.run(pip, cwd=folder, check=True)
            subprocess.run(["npm", "ci", "--silent", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
            (folder / "complete").touch()
    return folder


class E2bService(Service):
    """Kills its sandboxes when it closes, and fails if anything of theirs is left on the host."""

    def __init__(self, *flags, interpreter=False, env=None, sandbox_dir=None, **options):
        require_root()
        self.key = "e2b_" + secrets.token_hex(20)
        self._sandbox_dir = sandbox_dir
        self._seen = set()
        self._templates = ["base", "code-interpreter-v1"] if interpreter else ["base"]
        flags = ["--e2b-port", "0", *([] if interpreter else ["--e2b-no-interpreter"]), *flags]
        super().__init__(*flags, env={"E2B_API_KEY": self.key, **(env or {})}, **options)

    def start(self):
        if self.owns_root and not self._sandbox_dir and not self.state.exists():
            self._take_spare_layers()
        super().start()
        self.e2b_port = self.announced("E2bPort")
        # A restart keeps the port, so that clients carry on.
        self.flags[1] = str(self.e2b_port)

    def _take_spare_layers(self):
        for folder in (self.state, self.sandbox_dir, self.sandbox_dir / "layers"):
            folder.mkdir(0o700)
        for template in self._templates:
            for spare in SPARE_LAYERS.glob(f"{template}-*"):
                with contextlib.suppress(OSError):
                    spare.rename(self.sandbox_dir / "layers" / spare.stem)
                    break

    def _leave_spare_layers(self):
        SPARE_LAYERS.mkdir(0o700, exist_ok=True)
        for template in self._templates:
            for layer in self.sandbox_dir.glob(f"layers/{template}-*"):
                with contextlib.suppress(OSError):
                    layer.rename(SPARE_LAYERS / f"{layer.name}.{secrets.token_hex(4)}")

    @property
    def sandbox_dir(self):
        return Path(self._sandbox_dir or self.state / "sandboxes")

    @property
    def client_env(self):
        """With any of the URLs unset, a client would call the public cloud."""
        return {"E2B_API_KEY": self.key} | dict.fromkeys(URL_VARIABLES, f"http://127.0.0.1:{self.e2b_port}")

    def client(self, name="pinned"):
        """The Python package `e2b`, pointed at this service."""
        os.environ.update(self.client_env)
        if (path := str(installed(name) / "python")) not in sys.path:
            sys.path.append(path)
        import e2b

        return e2b

    def api(self, method, path, body=None, headers=None):
        """One plain request to the E2B port, with the key unless `headers` sets that to None."""
        sent = {"X-API-KEY": self.key, "Content-Type": "application/json", **(headers or {})}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.e2b_port, timeout=120)) as connection:
            connection.request(method, path, content, {k: v for k, v in sent.items() if v is not None})
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), reply.headers)

    def envd(self, sandbox, method, path, body=None, headers=None):
        own = {"X-API-KEY": None, "E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": sandbox._envd_access_token}
        return self.api(method, path, body, own | (headers or {}))

    def stored(self, kind):
        return sorted(path.name.removesuffix(".json") for path in self.sandbox_dir.glob(f"{kind}/*"))

    def kill_sandboxes(self):
        while listed := self.api("GET", "/v2/sandboxes").json:
            for sandbox in listed:
                assert self.api("DELETE", f"/sandboxes/{sandbox['sandboxID']}").status in (204, 404)

    def loop_devices(self):
        backing = []
        for path in Path("/sys/block").glob("loop*/loop/backing_file"):
            with contextlib.suppress(OSError):
                backing.append(path.read_text())
        return [file for file in backing if str(self.sandbox_dir) in file]

    def close(self):
        try:
            if hasattr(self, "e2b_port"):
                if self.process.poll() is not None:
                    self.start()
                self._seen.update(self.stored("sandboxes"))
                self.kill_sandboxes()
                assert self.stored("sandboxes") == self.loop_devices() == []
                assert [group for one in self._seen for group in cgroups_of(one)] == []
                assert str(self.sandbox_dir) not in Path("/proc/self/mountinfo").read_text()
                if self.owns_root and not self._sandbox_dir:
                    self._leave_spare_layers()
        finally:
            super().close()


def cgroups_of(sandbox_id):
    return cgroups_named({f"slotrun-sandbox-{sandbox_id}"})


def processes_of(sandbox_id):
    """Their pids on the host."""
    return sorted(
        {int(pid) for group in cgroups_of(sandbox_id) for pid in (group / "cgroup.procs").read_text().split()}
    )


def vouches_for(server: E2bService, name: str, folder: Path) -> bool:
    """Whether OpenSSL accepts a certificate for `name`, such as IP:127.0.0.1, that the service's CA has signed."""
    ca, key, leaf = server.state / "e2b/ca.pem", server.state / "e2b/ca-key.pem", folder / "leaf.pem"
    new = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key.pem"]
    names = ["-subj", "/O=test", "-addext", f"subjectAltName={name}"]
    signed = ["openssl", "req", "-x509", "-CA", ca, "-CAkey", key, *new, *names, "-out", leaf]
    subprocess.run(signed, check=True, capture_output=True)
    return subprocess.run(["openssl", "verify", "-CAfile", ca, leaf], capture_output=True).returncode == 0
