"""Drives the built product as its users do: through bin/slotrun and HTTP on loopback."""

import atexit
import functools
import http.client
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# bin/test has built it, and bin/slotrun would look for changed sources again at each of many starts.
SLOTRUN = ROOT / ("build/slotrun/bin/slotrun" if os.environ.get("SLOTRUN_QUICK_BUILD") else "bin/slotrun")
PYTHON = "/usr/bin/python3"
ORDINARY_UID = 48211  # has no account, and lies outside the slots' range
HELPER_IMPORT = "from agentworks_output import *\n"
JAVA_OPTIONS = os.environ.get("SLOTRUN_JAVA_OPTS", "")  # bin/test sets those that suit a short-lived JVM


def require(condition, what):
    """Skips a test that this machine cannot run. In CI that is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def require_root():
    require(os.geteuid() == 0, "root, for real uids")


def soak_size(usual, full):
    """The size of a test. `bin/soak --crashes` and `bin/test-page` ask for the full one."""
    return full if os.environ.get("SLOTRUN_FULL_SIZE") else usual


def wait_until(condition, what="the condition", seconds=60, pause=0.02):
    """Asks less often as the wait goes on: most questions cost a service or the kernel some milliseconds."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(max(pause, min(waited / 8, 0.25)))
    return result


def new_folder(uid=None):
    """Not under /tmp, where a command's private /tmp would hide what Landlock does."""
    folder = Path(tempfile.mkdtemp(prefix="slotrun-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    if uid is not None:
        os.chown(folder, uid, uid)
    return folder


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def as_user(uid):
    return {} if uid is None else {"user": uid, "group": uid, "extra_groups": []}


def clean_env(extra=None):
    """No key or token of whoever runs the tests reaches the product."""
    kept = ("JAVA_HOME", "HOME", "XDG_CACHE_HOME", "SLOTRUN_QUICK_BUILD", "SLOTRUN_JAVA_OPTS")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "PATH": "/usr/bin:/bin:" + os.environ["PATH"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **(extra or {}),
    }


@functools.cache
def slotrun_for(uid):
    """The checkout may lie where another user cannot read it, so that user gets a copy of the build."""
    if uid is None or subprocess.run(["test", "-x", SLOTRUN], **as_user(uid)).returncode == 0:
        return SLOTRUN
    copy = new_folder()
    atexit.register(shutil.rmtree, copy)
    subprocess.run(["cp", "-a", ROOT / "build/slotrun", copy], check=True)
    return copy / "slotrun/bin/slotrun"


def slotrun(*arguments, state, uid=None, env=None, prefix=(), timeout=180, **options):
    """Runs one command to its end, with text output."""
    return subprocess.run(
        [*prefix, slotrun_for(uid), *map(str, arguments)],
        env=clean_env({"SLOTRUN_STATE_DIR": str(state), **(env or {})}),
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **({} if prefix else as_user(uid)),
        **options,
    )


@dataclass
class Reply:
    status: int
    raw: bytes
    headers: http.client.HTTPMessage

    @functools.cached_property
    def json(self):
        return json.loads(self.raw)

    @property
    def data(self):
        assert "data" in self.json, self.raw
        return self.json["data"]

    @property
    def output(self):
        """The value of a command that has to have succeeded."""
        assert self.status == 200 and self.data["exit_code"] == 0 and "output" in self.data, self.raw[-2000:]
        return self.data["output"]


class Client:
    """Calls a service that runs as `uid` and has that docs folder."""

    def __init__(self, port, token, docs, uid=None):
        self.port, self.token, self.docs, self.uid = port, token, docs, uid

    def connect(self, timeout=180):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)

    def call(self, method, path, body=None, *, user="user-a", headers=None, via=None):
        """`body` is bytes or anything that `json` writes. A header whose value is None is left out."""
        sent = {"X-Workspace-Token": self.token, "X-User-ID": user, **(headers or {})}
        connection = via or self.connect()
        try:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            connection.request(method, path, content, {k: v for k, v in sent.items() if v is not None})
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), reply.headers)
        finally:
            if via is None:
                connection.close()

    def workspace(self, files=None):
        """A new folder below the docs folder, owned by the service."""
        folder = self.docs / secrets.token_hex(6) / "w"
        folder.mkdir(parents=True)
        write_files(folder, files or {})
        if self.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", folder.parent], check=True)
        return folder

    def request(self, folder, command="python3 main.py", *, env=None, guard=None, **fields):
        """A request in which `folder` is the working folder, the one grant and the output folder."""
        return {
            "command": command,
            "working_directory": str(folder),
            "timeout": 120,
            "extra_env": {"STEP_OUTPUT_DIR": str(folder), **(env or {})},
            "folder_guard": {"enabled": True, "write_paths": [str(folder)], **(guard or {})},
            **fields,
        }

    def execute(self, folder, command="python3 main.py", *, user="user-a", via=None, **options):
        return self.call("POST", "/api/execute", self.request(folder, command, **options), user=user, via=via)

    def shell(self, command, **options):
        return self.execute(self.workspace(), command, **options)

    def step(self, source, **options):
        """Runs source text, after an import of the helper, in a new workspace."""
        return self.execute(self.workspace({"main.py": HELPER_IMPORT + source}), **options)


class Service(Client):
    """`slotrun serve` on throwaway folders. `prefix` is a command to start it through, which then sets the uid."""

    def __init__(self, *flags, env=None, uid=None, prefix=(), root=None):
        self.owns_root = root is None
        self.root = root or new_folder(uid)
        super().__init__(None, secrets.token_hex(16), self.root / "docs", uid)
        self.state = self.root / "state"
        self.log = self.root / f"serve-{secrets.token_hex(4)}.log"
        self.flags, self.prefix = [str(flag) for flag in flags], prefix
        self.env = clean_env({"WORKSPACE_API_TOKEN": self.token, **(env or {})})
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self):
        folders = ["--docs-dir", self.docs, "--state-dir", self.state]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.prefix, slotrun_for(self.uid), "serve", "--port", "0", *folders, *self.flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.env,
                **({} if self.prefix else as_user(self.uid)),
            )
        self.port = wait_until(lambda: self.announced("DynamicPort"), "serve to start", 300)

    def announced(self, name):
        """The number on a line such as `DynamicPort: 8080`."""
        lines = self.log.read_text(errors="replace").split("\n")[:-1]
        assert self.process.poll() is None, "serve ended: " + "\n".join(lines)
        return next((int(line.split()[1]) for line in lines if line.startswith(name + ": ")), None)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def close(self):
        try:
            self.stop()
        finally:
            if self.owns_root:
                subprocess.run(["rm", "-rf", self.root], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
