import argparse
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from support import JAVA_OPTIONS, ROOT

from . import CHECKOUT, HOSTS, TOOLS, container, disks, run, shown
from .machine import Machine

NONE_CHOSEN = 5


def prepare(machine, host, archive):
    with disks.mounted(machine.disk) as root:
        machine.trust_key(root)
        disks.add_checkout(root, archive)
        disks.add_test_tools(root, host)
        if host.architecture == "amd64":
            disks.install(root)
        if host.units:
            disks.add_sandbox_template(root)
        if host.containers:
            container.add_image(root)


def install_for_another_processor(machine):
    """The archive fits the processor that built it, so the guest builds what is native by itself."""
    unpack = shown("cli.md", "Installing")[1]
    native = "make -s -C runner/launcher/src/main/c OUT=/opt/slotrun/lib/python/native/$(uname -m)"
    machine.shell(f"cd {CHECKOUT}\n{unpack}\n{native}", check=True)


def passes(machine, arguments):
    variables = f"CI=true SLOTRUN_JAVA_OPTS={shlex.quote(JAVA_OPTIONS)}"
    pytest = f"{TOOLS}/bin/python3 -m pytest -v --tb=short --timeout=1800 {shlex.join(arguments)}"
    return machine.shell(f"cd {CHECKOUT}\n{variables} {pytest}").returncode in (0, NONE_CHOSEN)


def holds(host, archive, keeps, chosen):
    distribution = disks.distribution(host)
    with tempfile.TemporaryDirectory(prefix="slotrun-host-", dir="/var/tmp") as work:
        machine = Machine(host, distribution, Path(work))
        prepare(machine, host, archive)
        with machine:
            machine.shell("uname -srm; systemctl --version | head -n 1; python3 -V", check=True)
            if host.architecture != "amd64":
                install_for_another_processor(machine)
            if host.units:
                machine.shell("\n".join(shown("operations.md", "Without giving the JVM root")), check=True)
            print(shlex.join(machine.ssh), flush=True)
            first, *later = host.boots
            results = [passes(machine, [*first, "-k", chosen])]
            for arguments in later:
                machine.reboot()
                results.append(passes(machine, [*arguments, "-k", chosen]))
            if keeps:
                input("The machine is yours until you press Enter.")
            return all(results)


def main():
    parser = argparse.ArgumentParser(prog="bin/test-hosts", description="Tests the archive on virtual machines.")
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"of {', '.join(HOSTS)}; default: all")
    parser.add_argument("--archive", type=Path, help="one that is built already")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="only these tests, as for pytest")
    parser.add_argument("--keep", action="store_true", help="leave each machine up after its tests, to log in to")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if unknown := set(arguments.hosts) - set(HOSTS):
        parser.error(f"there is no host {min(unknown)}; choose from {', '.join(HOSTS)}")
    if not arguments.archive:
        run("sh", "-ec", shown("cli.md", "Installing")[0] + " --quiet", cwd=ROOT)
    archive = arguments.archive or next(ROOT.glob("runner/app/target/slotrun-*.tar.gz"))
    results = {name: holds(HOSTS[name], archive, arguments.keep, arguments.k) for name in arguments.hosts or HOSTS}
    for name, held in results.items():
        print(name, "passed" if held else "FAILED")
    sys.exit(not all(results.values()))


main()
