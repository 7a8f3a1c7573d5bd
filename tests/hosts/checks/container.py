"""The image of deploy/Containerfile, under podman."""

from contextlib import contextmanager

from hosts import guest
from hosts.guest import LIMITS, assert_runs, shell
from support import Client, new_folder

PORT = 8082
# As Kubernetes sets it.
AS_IN_A_POD = "--memory=1g --memory-swap=1g --cgroup-conf=memory.oom.group=1"


@contextmanager
def contained(options):
    docs = new_folder()
    # The machine has no network for it to join.
    shared = f"--network=host --env=PORT={PORT} --env=WORKSPACE_API_TOKEN=token --env=DOCS_DIR={docs} -v {docs}:{docs}"
    name = shell(f"podman run --detach {shared} {options} slotrun")
    try:
        yield name, guest.healthy(Client(PORT, "token", docs))
    finally:
        shell(f"podman logs {name} >&2; podman rm --force --volumes {name}")


def test_it_runs_steps_with_no_added_privilege_and_outlives_a_hungry_one():
    with contained(f"{AS_IN_A_POD} --security-opt=no-new-privileges") as (name, service):
        assert shell(f"podman exec {name} cat /sys/fs/cgroup/memory.oom.group") == "1"
        init = shell("podman inspect --format={{.State.Pid}} " + name)
        assert "slotrun.aot" in shell(f"cat /proc/$(pgrep --parent {init})/maps")
        assert {"slots", "files", "syscalls", "egress"} <= guest.enforced(service)
        assert not LIMITS & guest.enforced(service)
        data = service.step("import os; set_output(os.getuid())").data
        assert (data["output"] > 50000, data["engine"]) == (True, "warm")
        assert guest.step_with_package(service).output == "1.0"
        assert service.step(guest.HUNGRY).data["limit_exceeded"] == "memory"
        assert_runs(service)


def test_writable_cgroups_give_each_step_its_limits():
    with contained(f"{AS_IN_A_POD} --security-opt=unmask=/sys/fs/cgroup") as (name, service):
        guest.assert_limits_hold(service)
        assert service.step(guest.HUNGRY).data["limit_exceeded"] == "memory"
        assert_runs(service)
        assert shell(f"podman exec {name} echo in") == "in"
