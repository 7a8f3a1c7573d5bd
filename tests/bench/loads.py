"""Loads into agentenv's server, beside its own loader. It needs 5 GiB of disk.

That loader can sign URLs only on S3, so it gets a local one. All load into one server, which fetches each file.
"""

import subprocess
import sys
from pathlib import Path

from bench import medians, report, timed
from bench.large_artifact import HEAP, write_large_file
from support import ROOT, Service, clean_env, slotrun, write_files
from support.cluster import BUCKET, S3
from support.environments import Environment, digests, put

ROUNDS = 7
S3_CLIENT = "boto3==1.45.11"


def messages(count):
    """Distinct files of 1 KiB, 100 to a folder."""
    return {f"box-{n // 100}/message-{n}.txt": str(n).ljust(1024).encode() for n in range(count)}


def small_files(server, service, s3):
    few, many, store = messages(500), messages(5000), s3.new_url()
    source = service.root / "source"
    write_files(source, few)
    put(service, "few", few)
    put(service, "many", many)
    uv, packages = Path(sys.executable).with_name("uv"), service.root / "packages"
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "--python", sys.executable, "--target", packages, S3_CLIENT],
        check=True,
    )
    home = {"HOME": str(service.root), "XDG_STATE_HOME": str(service.root)}
    peer = {
        "args": [sys.executable, "-m", "support.agentenv_loader", server.url, source, BUCKET],
        "env": clean_env(s3.env | home | {"PYTHONPATH": f"{ROOT}/tests:{packages}"}),
        "cwd": service.root,
        "stdout": subprocess.PIPE,
    }
    subprocess.run(**peer, input=b"put\n", check=True)

    def command(*words):
        done = slotrun("artifact", *words, "--user", "user-a", state=service.state, env=s3.env)
        assert done.returncode == 0, done.stderr

    def load(name, *flags):
        command("load", name, "--into", f"{name}={server.url}", *flags)

    def route(name):
        reply = service.call("POST", f"/api/artifacts/{name}/loads", {"into": {name: server.url}})
        assert reply.status == 200, reply.raw

    def checked(files, action):
        expected = digests(files)

        def run():
            server.forget()
            action()
            assert server.digests == expected

        return run

    command("put", source, "--id", "few", "--store", store)
    with subprocess.Popen(**peer, stdin=subprocess.PIPE, bufsize=0) as running:
        median = medians(
            {
                "theirs, running": checked(few, lambda: (running.stdin.write(b"load\n"), running.stdout.readline())),
                "route": checked(few, lambda: route("few")),
                "route 5000": checked(many, lambda: route("many")),
                "theirs": checked(few, lambda: subprocess.run(**peer, input=b"load\n", check=True)),
                "command": checked(few, lambda: load("few")),
                "command on S3": checked(few, lambda: load("few", "--store", store)),
                "command 5000": checked(many, lambda: load("many")),
            },
            ROUNDS,
            warm_up=2,
        )
    report("500 files by agentenv's loader, already running", median["theirs, running"])
    report("500 files by the route", median["route"], median["theirs, running"], of="that", at_most=1.0)
    report("5,000 files by the route", median["route 5000"], median["route"], of="500", at_most=11)
    report("500 files by agentenv's loader, in a new process", median["theirs"])
    report("500 files by artifact load", median["command"], median["theirs"], of="that", at_most=1.0)
    report("500 files by artifact load, on the same S3", median["command on S3"], median["theirs"], of="that")
    report("5,000 files by artifact load", median["command 5000"], median["command"], of="500", at_most=11)


def large_file(server, service):
    digest = write_large_file(service.root / "in/data")

    def command(*words):
        done = slotrun("artifact", *words, "--user", "user-a", state=service.state, env=HEAP)
        assert done.returncode == 0, done.stderr

    command("put", service.root / "in", "--id", "large")
    (service.root / "in/data").unlink()
    by_command = ("load", "large", "--into", f"large={server.url}")
    times = {}
    for name, action in {
        "the route": lambda: service.call("POST", "/api/artifacts/large/loads", {"into": {"large": server.url}}),
        "artifact load": lambda: command(*by_command),
        "artifact load --data-dir": lambda: command(*by_command, "--data-dir", service.root / "in"),
    }.items():
        server.forget()
        times[name] = timed(action) / 1000
        report(f"2 GiB on a 256 MiB heap, by {name}", times[name], unit="s")
        assert server.digests == {"data": digest}
    # Several times that, if the start-up cache keeps the service from the fast SHA-256.
    report("  the route again", times["the route"], times["artifact load"], unit="s", of="artifact load", at_most=1.5)


def main():
    with Environment("mail") as server:
        with Service("--load-target", server.address) as service, S3() as s3:
            small_files(server, service, s3.start())
        with Service("--load-target", server.address, env=HEAP) as service:
            large_file(server, service)
