"""The shipped units, in the boot after that of units.py."""

import json

from hosts import guest
from hosts.guest import Sandbox, installed, shell


def test_the_service_comes_back_with_what_it_had():
    service, notes = installed(), json.loads(guest.NOTES.read_text())
    uids = [service.step("import os; set_output(os.getuid())", user=user).output for user in ("bob", "ann")]
    assert (uids[::-1], service.token) == (notes["uids"], notes["token"])
    guest.assert_limits_hold(service)
    assert guest.step_with_package(service).output == "1.0"

    paused = Sandbox(notes["paused"])
    assert [one["sandboxID"] for one in paused.call("GET", "/v2/sandboxes").json] == [paused.id]
    paused.call("POST", f"/sandboxes/{paused.id}/connect", {"timeout": 600})
    assert paused.file() == b"paused"


def test_the_units_stop_at_once_and_leave_nothing():
    shell("systemctl stop slotrun slotrun-launcher slotrun-sandboxes")
    # Other tests' services, which may still run, are in the slice of the login.
    cgroups = "find /sys/fs/cgroup -name user.slice -prune -o -name 'slotrun*' -print"
    assert shell(f"{cgroups}; losetup --list; systemctl --failed --plain --no-legend") == ""
    assert "timed out" not in shell("journalctl --unit='slotrun*'")
