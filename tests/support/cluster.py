"""Real Temporal and S3 servers on loopback, and the services and workers that use them."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import socket
import subprocess
from pathlib import Path

import pytest

from support import Service, as_user, clean_env, new_folder, require, slotrun_for, wait_until

ON_BOTH_DRIVERS = pytest.mark.parametrize(
    "relay_server", ["embedded", pytest.param("temporal", marks=pytest.mark.slow)], indirect=True, scope="module"
)
# Both servers are in Go, whose collector and spinning threads take processor time, which is scarcer here than memory.
FRUGAL_GO = {"GOGC": "400", "GOMAXPROCS": "1"}
BUCKET = "slotrun"
ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key-of-the-store"


def server_program(name):
    program = Path(os.environ.get("SLOTRUN_TEST_SERVERS", "/nonexistent"), name)
    require(program.exists(), f"the server {name}, which bin/test installs with micromamba")
    return program


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def http_status(port, method, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request(method, path)
            return connection.getresponse().status
        except OSError:
            return None


class Process:
    """A program with a folder of its own, which can be killed and started again on the same data."""

    def __init__(self, uid=None):
        self.uid = uid
        self.root = new_folder(uid)
        self.log = self.root / "log"
        self.process = None

    def launch(self, command, env, **options):
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(
                [str(word) for word in command], env=env, cwd=self.root, **streams, **as_user(self.uid), **options
            )

    def wait_for(self, condition, what):
        def check():
            assert self.process.poll() is None, f"{what} ended: {self.log.read_text()[-3000:]}"
            return condition()

        return wait_until(check, what, 180)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        subprocess.run(["rm", "-rf", self.root], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Temporal(Process):
    """`temporal server start-dev`, with its data in a file so that it outlasts a restart."""

    def __init__(self):
        self.program = server_program("temporal")
        super().__init__()
        self.port, self.http_port, self.metrics_port = free_ports(3)
        self.address = f"127.0.0.1:{self.port}"
        self.env = {"HOME": str(self.root), "TEMPORAL_VERSION_CHECK_DISABLED": "true", **FRUGAL_GO}

    def start(self):
        ports = ["--port", self.port, "--http-port", self.http_port, "--metrics-port", self.metrics_port]
        data = ["--db-filename", self.root / "db", "--sqlite-pragma", "journal_mode=WAL"]
        quiet = ["--headless", "--log-level", "error"]
        self.launch([self.program, "server", "start-dev", "--ip", "127.0.0.1", *ports, *data, *quiet], self.env)
        self.wait_for(lambda: http_status(self.http_port, "GET", "/api/v1/namespaces/default") == 200, "Temporal")
        return self

    def cli(self, *arguments):
        command = [self.program, *arguments, "--address", self.address]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, check=True).stdout

    def forget(self, workflow):
        """As the namespace's retention does."""
        self.cli("workflow", "delete", "--workflow-id", workflow)
        path = f"/api/v1/namespaces/default/workflows/{workflow}"
        wait_until(lambda: http_status(self.http_port, "GET", path) == 404, "Temporal to forget it", pause=0.2)

    def history(self, workflow):
        return json.loads(self.cli("workflow", "show", "--workflow-id", workflow, "--output", "json"))

    def payloads(self, part):
        """The text of every payload in a history, which shows them in base64."""
        if isinstance(part, dict):
            own = base64.b64decode(part.get("data", "")).decode(errors="replace") if "metadata" in part else ""
            return own + self.payloads(list(part.values()))
        return "".join(map(self.payloads, part)) if isinstance(part, list) else ""


class S3(Process):
    """SeaweedFS, with one bucket and one key."""

    PORT_FLAGS = tuple(f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc"))

    def __init__(self):
        self.program = server_program("weed")
        super().__init__()
        self.ports = dict(zip(self.PORT_FLAGS, free_ports(len(self.PORT_FLAGS)), strict=True))
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['-s3.port']}",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        key = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "tests", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        (self.root / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        flags = {
            **self.ports,
            "-dir": self.root,
            "-ip": "127.0.0.1",
            "-ip.bind": "127.0.0.1",
            "-master.telemetry": "false",
            "-master.raftHashicorp": "true",
            "-master.volumeSizeLimitMB": 256,
            "-volume.max": 32,
            "-volume.minFreeSpace": "100MiB",
            "-filer.localSocket": self.root / "filer.sock",
            "-s3.localSocket": self.root / "s3.sock",
            "-s3.config": self.root / "s3.json",
            "-s3.port.iceberg": 0,
        }
        env = {"HOME": str(self.root), "TMPDIR": str(self.root), **FRUGAL_GO}
        self.launch([self.program, "server", "-s3", *(f"{flag}={value}" for flag, value in flags.items())], env)
        self.wait_for(lambda: http_status(self.ports["-s3.port"], "GET", "/status") == 200, "SeaweedFS")
        # A bucket is a folder of the filer, which takes no signature.
        assert http_status(self.ports["-filer.port"], "POST", f"/buckets/{BUCKET}/") in (201, 409)
        return self

    def kill(self):
        super().kill()
        for port in self.ports.values():
            for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                left.unlink()

    def new_url(self):
        return f"s3://{BUCKET}/{secrets.token_hex(4)}"


class Worker(Process):
    """`slotrun worker`, which shares no folder with any other."""

    def __init__(self, flags, env, uid=None, umask=0o022, work=None):
        super().__init__(uid)
        self.flags, self.env, self.umask = flags, env, umask
        self.work = work or self.root / "work"

    def start(self, wait=True):
        folders = ["--state-dir", self.root / "state", "--work-dir", self.work]
        self.launch([slotrun_for(self.uid), "worker", *folders, *self.flags], clean_env(self.env), umask=self.umask)
        return self.ready() if wait else self

    def ready(self):
        self.wait_for(lambda: "Capacity: " in self.log.read_text(), "the worker")
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)

    def close(self):
        # A worker that is killed leaves its slots' folders for its next start to sweep.
        if self.process and self.process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.stop()
        super().close()


class Cluster(contextlib.ExitStack):
    """Services and workers with a task queue of their own. Closing it ends those, and not the servers."""

    def __init__(self, address, store, env=None):
        super().__init__()
        self.store, self.env = store, env or {}
        self.flags = ["--temporal", address, "--temporal-task-queue", secrets.token_hex(4), "--store", store]

    def serve(self, *flags, env=None, **options):
        return self.enter_context(Service(*self.flags, *flags, env=self.env | (env or {}), **options))

    def worker(self, *flags, env=None, wait=True, **options):
        drain = [] if "--drain" in flags else ["--drain", "1"]
        # Tests hear from nodes on loopback.
        flags = [*drain, "--allow-host", "127.0.0.1", *flags]
        worker = self.enter_context(Worker([*self.flags, *flags], self.env | (env or {}), **options))
        return worker.start(wait)
