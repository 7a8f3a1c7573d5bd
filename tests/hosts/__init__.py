"""The archive on virtual machines, installed as the docs say: `bin/test-hosts`."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slotrun"
CHECKOUT, TOOLS = "/usr/src/slotrun", "/opt/test-tools"


def check(name):
    return f"tests/hosts/checks/{name}.py"


# The other Pythons are the same on every host.
SUITES = [
    *("tests/launcher", "tests/egress", "tests/core/test_recovery.py"),
    *("--deselect", "tests/launcher/test_warm.py::test_scripts_behave_the_same_on_other_pythons"),
]


@dataclass(frozen=True)
class Host:
    """Each entry of `boots` is the pytest arguments of one boot. `units` is whether it is set up to run them."""

    release: str
    python: str
    boots: list[list[str]]
    architecture: str = "amd64"
    units: bool = True
    containers: bool = False

    @property
    def has_java_25(self):
        return self.release not in ("bullseye", "bookworm")


_SYSTEMD = [check("units"), check("own_units")]
HOSTS = {
    "debian-11": Host("bullseye", "3.9", [[check("no_landlock")]], units=False),
    "debian-12": Host("bookworm", "3.11", [_SYSTEMD, [check("rebooted"), *SUITES]]),
    "debian-13": Host(
        "trixie", "3.13", [[*_SYSTEMD, check("container")], [check("rebooted"), *SUITES]], containers=True
    ),
    "debian-13-arm": Host("trixie", "3.13", [[check("arm"), "tests/launcher/test_seccomp.py"]], "arm64", units=False),
}


def shown(page, heading):
    """The lines of the first shell example below a heading of the docs."""
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^#+ {re.escape(heading)}$.*?^```sh\n(.*?)^```", text, re.M | re.S)[1].splitlines()


def run(*command, **options):
    return subprocess.run(command, check=True, **options)
