"""A virtual machine. It can reach nothing, and is reached by ssh on a port of loopback."""

import shutil
import socket
import subprocess
from pathlib import Path

from support import wait_until

from . import run

# Some virtual machines have a /dev/kvm without the processor's help, and no usual kernel boots on that.
_ACCELERATORS = "kvm:tcg" if {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()) else "tcg"
# An emulated one spins while it waits for another that the host has set aside.
_PROCESSORS = "1" if _ACCELERATORS == "tcg" else "2"
_EMULATORS = {
    # An old processor, so that what was recorded on this one has to do without AVX.
    "amd64": ["qemu-system-x86_64", "-machine", f"q35,accel={_ACCELERATORS}", "-cpu", "Nehalem"],
    "arm64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "neoverse-n1"],
}
_CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}


class Machine:
    """Its files lie in `work`."""

    def __init__(self, host, distribution, work):
        self._host, self._distribution, self._work = host, distribution, work
        self.disk, self._key = work / "disk", work / "key"
        run("cp", "--sparse=always", distribution / "disk", self.disk)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._key)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]

    def trust_key(self, root):
        (root / "root/.ssh").mkdir(0o700, exist_ok=True)
        shutil.copy(self._key.with_suffix(".pub"), root / "root/.ssh/authorized_keys")

    def __enter__(self):
        architecture = self._host.architecture
        # The guest's guards against speculation would only slow an emulator.
        options = f"root=/dev/vda rw console={_CONSOLES[architecture]} mitigations=off"
        files, work = self._distribution, self._work
        command = [*_EMULATORS[architecture], "-smp", _PROCESSORS, "-m", "5G", "-nodefaults", "-display", "none"]
        command += ["-kernel", files / "vmlinuz", "-initrd", files / "initrd.img", "-append", options]
        command += ["-drive", f"file={self.disk},format=raw,if=virtio,cache=unsafe", "-device", "virtio-rng-pci"]
        command += ["-netdev", f"user,id=only,restrict=on,hostfwd=tcp:127.0.0.1:{self._port}-:22"]
        command += ["-device", "virtio-net-pci,netdev=only,romfile=", "-serial", f"file:{work}/console.log"]
        with (work / "emulator.log").open("w") as log:
            self._emulator = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        try:
            self._boot = self._next_boot("")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._emulator.kill()
        self._emulator.wait()

    @property
    def ssh(self):
        settings = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=error", "ConnectTimeout=60"]
        options = [f"-o{setting}" for setting in settings]
        return ["ssh", "-F/dev/null", *options, f"-i{self._key}", f"-p{self._port}", "root@127.0.0.1"]

    def shell(self, script, **options):
        return subprocess.run([*self.ssh, f"set -e\n{script}"], stdin=subprocess.DEVNULL, **options)

    def reboot(self):
        self.shell("systemctl reboot", capture_output=True)
        self._boot = self._next_boot(self._boot)

    def _next_boot(self, last):
        def new_boot():
            assert self._emulator.poll() is None, (self._work / "emulator.log").read_text()
            boot = self.shell("cat /proc/sys/kernel/random/boot_id", capture_output=True, text=True).stdout
            return boot != last and boot

        return wait_until(new_boot, "the machine to boot", 1200, pause=3)
