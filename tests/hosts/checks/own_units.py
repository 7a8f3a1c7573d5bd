"""`serve` alone in a unit that its operator wrote, on cgroup v2."""

import secrets
from contextlib import contextmanager

import pytest

from hosts import guest
from hosts.guest import LIMITS, assert_limits_hold, assert_runs, shell, unit
from support import ORDINARY_UID, SLOTRUN, Client, new_folder

PORT = 8081


@contextmanager
def served(*settings, uid=None):
    name, folder = f"own-{secrets.token_hex(4)}.service", new_folder(uid)
    if uid:
        shell(f"getent passwd {uid} || useradd --uid {uid} --user-group --create-home ordinary")
    properties = " ".join(f"--property={setting}" for setting in (*settings, *([f"User={uid}"] if uid else [])))
    serve = f"{SLOTRUN} serve --port {PORT} --docs-dir {folder}/docs --state-dir {folder}/state"
    shell(f"systemd-run --unit={name} {properties} --setenv=WORKSPACE_API_TOKEN=token {serve}")
    try:
        yield name, guest.healthy(Client(PORT, "token", folder / "docs", uid))
    finally:
        shell(f"journalctl --unit={name} --output=cat >&2; systemctl stop {name}; ! id ordinary || userdel ordinary")


@pytest.mark.parametrize("uid", [None, ORDINARY_UID], ids=["root", "user"])
def test_a_delegated_unit_has_limits_and_keeps_its_steps(uid):
    with served("Delegate=yes", "MemoryMax=900M", "KillMode=mixed", uid=uid) as (name, service):
        shell("systemctl daemon-reload")
        assert_limits_hold(service)
        guest.assert_steps_stay_in(name, service)
        assert service.step(guest.HUNGRY).data["limit_exceeded"] == "memory"

        shell(f"kill -KILL $(pgrep --parent {unit(name, 'MainPID')})")
        guest.healthy(service)
        assert_limits_hold(service)
        guest.assert_steps_stay_in(name, service)


def test_steps_never_leave_a_limited_unit_that_is_not_delegated():
    with served("MemoryMax=900M") as (name, service):
        assert not LIMITS & guest.enforced(service)
        assert "Delegate=yes" in service.step("pass", limits={"memory_mb": 96}).json["error"]
        assert service.step(guest.HUNGRY).data["limit_exceeded"] == "memory"
        assert_runs(service)
        assert guest.cgroups_below(unit(name, "MainPID")) == {unit(name, "ControlGroup")}


def test_a_unit_with_no_limit_needs_no_delegation_and_outlives_a_hungry_step():
    with served() as (_, service):
        shell("systemctl daemon-reload")
        assert_limits_hold(service)
        assert_runs(service)


def test_steps_stay_within_the_limit_of_a_slice():
    shell("systemctl set-property --runtime limited.slice MemoryMax=1G")
    with served("Slice=limited.slice") as (name, service):
        assert service.step(guest.HUNGRY, limits={"memory_mb": 96}).data["limit_exceeded"] == "memory"
        assert all(group.startswith("/limited.slice/") for group in guest.cgroups_below(unit(name, "MainPID")))
