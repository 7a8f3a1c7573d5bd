"""The shipped units, installed as docs/operations.md says."""

import json
import re
from pathlib import Path

import pytest

from hosts import guest
from hosts.guest import Sandbox, assert_limits_hold, assert_runs, installed, shell, unit
from support import wait_until


def add_to(name, lines):
    folder = Path(f"/etc/systemd/system/{name}.service.d")
    folder.mkdir(exist_ok=True)
    (folder / "own.conf").write_text("[Service]\n" + lines)
    shell("systemctl daemon-reload")


def test_all_is_enforced_that_the_kernel_has():
    service = installed()
    assert set(service.call("GET", "/health").json["shell_sandbox"]["not_enforced"]) <= {"scopes"}
    data = service.step("import os; set_output(os.getuid())").data
    assert (data["output"] > 50000, data["engine"]) == (True, "warm")
    assert_limits_hold(service)
    guest.assert_steps_stay_in("slotrun-launcher", service)


def test_the_start_up_cache_of_another_processor_is_in_use():
    installed()
    assert "avx" not in Path("/proc/cpuinfo").read_text()
    assert "slotrun.aot" in Path(f"/proc/{unit('slotrun', 'MainPID')}/maps").read_text()


def test_packages_need_no_uv_of_the_hosts_and_roots_tools_stay_roots():
    assert guest.step_with_package(installed()).output == "1.0"
    assert shell("find /var/cache/slotrun -maxdepth 1 ! -user root") == "/var/cache/slotrun/packages"


def test_the_units_own_limit_holds_its_steps_and_costs_only_the_hungry_one():
    service, launcher = installed(), unit("slotrun-launcher", "MainPID")
    shell("systemctl set-property --runtime slotrun-launcher MemoryMax=500M; systemctl daemon-reload")
    try:
        assert service.step(guest.HUNGRY).data["limit_exceeded"] == "memory"
        assert_limits_hold(service)
        assert unit("slotrun-launcher", "MainPID") == launcher
    finally:
        shell("systemctl set-property --runtime slotrun-launcher MemoryMax=infinity")


@pytest.fixture(scope="module")
def with_sandboxes():
    shipped = Path("/etc/systemd/system/slotrun.service").read_text().replace("\\\n", "")
    start = re.search(r"^ExecStart=.*", shipped, re.M)[0] + f" --e2b-port {guest.E2B_PORT} --e2b-no-interpreter"
    add_to("slotrun", f"ExecStart=\n{start}\nEnvironment=E2B_API_KEY={guest.E2B_KEY}\n")
    shell("systemctl restart slotrun")
    installed()


@pytest.fixture(scope="module")
def sandbox(with_sandboxes):
    made = Sandbox()
    made.file(b"kept")
    return made


@pytest.mark.parametrize("mode", ["control-group", "process"])
@pytest.mark.parametrize(
    "action",
    ["restart slotrun-launcher", "kill --kill-who=main --signal=KILL slotrun-launcher", "restart slotrun"],
)
def test_a_sandbox_and_its_limits_outlive_a_restart(sandbox, mode, action):
    add_to("slotrun-launcher", f"KillMode={mode}\n")
    name = action.split()[-1]
    before, main = sandbox.limits_and_processes(), unit(name, "MainPID")
    shell(f"systemctl {action}")
    wait_until(lambda: unit(name, "MainPID") not in (main, "0") and unit(name, "SubState") == "running", pause=0.5)
    service = installed()
    assert_limits_hold(service)
    assert sandbox.limits_and_processes() == before and sandbox.file() == b"kept"


def test_sandboxes_end_with_their_own_unit_and_new_ones_start(sandbox):
    group = sandbox.cgroup
    assert group.parent.name == "slotrun-sandboxes.service"
    shell("systemctl restart slotrun-sandboxes")
    assert not group.exists() and unit("slotrun-sandboxes", "Result") == "success"
    assert Sandbox().limits_and_processes()[0] != "max\n"
    assert_runs(installed())


def test_what_the_next_boot_is_to_find(with_sandboxes):
    service, paused, running = installed(), Sandbox(), Sandbox()
    paused.file(b"paused")
    paused.call("POST", f"/sandboxes/{paused.id}/pause")
    uids = [service.step("import os; set_output(os.getuid())", user=user).output for user in ("ann", "bob")]
    assert len(set(uids)) == 2
    notes = {"uids": uids, "token": service.token, "paused": paused.described, "running": running.id}
    guest.NOTES.write_text(json.dumps(notes))
