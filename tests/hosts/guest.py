"""What the checks share. They run inside a virtual machine, and change it as they please."""

import contextlib
import pwd
import subprocess
from pathlib import Path

from support import HELPER_IMPORT, Client, wait_until
from support.hosts import cgroups_named, descendants
from support.wheels import header, wheel

E2B_KEY, E2B_PORT = "e2b_" + "5" * 40, 3000
HUNGRY = "x = [b'm' * (16 << 20) for _ in range(256)]"
LIMITS = {"memory", "processes", "cpus"}
# What a boot leaves for the next one to check.
NOTES = Path("/root/notes.json")


def shell(script):
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def unit(name, setting):
    return shell(f"systemctl show --value --property={setting} {name}")


def healthy(client):
    def health():
        with contextlib.suppress(OSError):
            return client.call("GET", "/health").status == 200

    wait_until(health, "the service", 900, pause=1)
    return client


def installed():
    """The service of the shipped units."""
    client = healthy(Client(8080, "", Path("/srv/slotrun"), pwd.getpwnam("slotrun").pw_uid))
    client.token = Path("/var/lib/slotrun/token").read_text().strip()
    return client


def enforced(client):
    return set(client.call("GET", "/health").json["shell_sandbox"]["enforced"])


def assert_limits_hold(client):
    assert LIMITS <= enforced(client)
    assert client.step(HUNGRY, limits={"memory_mb": 96}).data["limit_exceeded"] == "memory"
    bomb = "import subprocess; [subprocess.Popen(['sleep', '60']) for _ in range(50)]"
    assert client.step(bomb, limits={"processes": 10}).data["limit_exceeded"] == "processes"


def assert_runs(client):
    assert client.step("set_output(1)").output == 1


def cgroups_below(pid):
    """Of the launcher's processes, which include a worker that waits in its cell."""
    found = set()
    for below in descendants(int(pid)):
        with contextlib.suppress(OSError):
            found.add(Path(f"/proc/{below}/cgroup").read_text().strip().removeprefix("0::"))
    return found


def assert_steps_stay_in(name, client):
    assert_runs(client)
    main = unit(name, "MainPID")
    groups = wait_until(lambda: any("/uid-" in group for group in cgroups_below(main)) and cgroups_below(main))
    assert all(group.startswith(unit(name, "ControlGroup") + "/") for group in groups), groups


class Sandbox:
    """By plain requests: the official clients have their own tests."""

    _api = Client(E2B_PORT, None, None)

    def __init__(self, described=None):
        self.described = described or self.call("POST", "/sandboxes", {"templateID": "base", "timeout": 3600}).json
        self.id = self.described["sandboxID"]

    def call(self, method, path, body=None, headers=None):
        reply = self._api.call(method, path, body, headers=headers or {"X-API-KEY": E2B_KEY})
        assert reply.status < 300, reply.raw
        return reply

    def file(self, content=None):
        own = {"E2b-Sandbox-Id": self.id, "X-Access-Token": self.described.get("envdAccessToken")}
        own["Content-Type"] = "application/octet-stream"
        return self.call("POST" if content else "GET", "/files?path=/home/user/f&username=user", content, own).raw

    @property
    def cgroup(self):
        [group] = cgroups_named({f"slotrun-sandbox-{self.id}"})
        return group

    def limits_and_processes(self):
        return [(self.cgroup / name).read_text() for name in ("memory.max", "pids.max", "cpu.max", "cgroup.procs")]


def step_with_package(client):
    """Its value is the version of a wheel that it brings."""
    source = header("./wheels/greet-1.0-py3-none-any.whl") + HELPER_IMPORT + "import greet; set_output(greet.VERSION)"
    return client.execute(client.workspace(wheel("greet") | {"main.py": source}), timeout=900)
