"""A machine's disk: its distribution, which is kept for the next run, and Slotrun on a copy of that."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import ROOT

from . import CACHE, CHECKOUT, TOOLS, run, shown

_SYSTEM = "systemd-sysv udev dbus libpam-systemd openssh-server python3 python3-pip python3-venv ca-certificates"
_FOR_TESTS = "curl git procps iproute2 e2fsprogs nftables slirp4netns openssl netbase"
_TEST_TOOLS = "pytest pytest-timeout pytest-xdist hypothesis httpx requests psycopg[binary] pandas pip uv"
_CHECKED_OUT = [
    "pyproject.toml",
    "tests",
    "deploy",
    "examples",
    "runner/launcher/src",
    "runner/core/src/test/resources",
]
_NETWORK = "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n"
_ENTER = """
mount --rbind "$1" "$1"; cd "$1"; shift
mount -t proc proc proc; mount --rbind /dev dev; mount -t tmpfs tmpfs run
pivot_root . mnt; umount -l /mnt; exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root sh -ec "$1"
"""


def bootstrap(release, target, packages=(), architecture="amd64", hooks=()):
    emulator = [] if architecture == "amd64" else [sys.executable, Path(__file__).with_name("emulated.py")]
    run(
        *emulator,
        *("mmdebstrap", "--quiet", "--mode=root", "--variant=minbase", f"--architectures={architecture}"),
        *(f"--include={package}" for package in packages),
        *(f"--customize-hook={hook}" for hook in hooks),
        *("--skip=check/qemu", "--keyring=/usr/share/keyrings", "--dpkgopt=force-unsafe-io"),
        *(release, target, "http://deb.debian.org/debian"),
    )


def distribution(host):
    """A folder with its `disk`, `vmlinuz` and `initrd.img`."""
    packages = [f"linux-image-{host.architecture}", *_SYSTEM.split(), *_FOR_TESTS.split()]
    packages += ["openjdk-25-jre-headless"] * host.has_java_25
    packages += ["gcc", "make", "linux-libc-dev"] * (host.architecture != "amd64")
    packages += ["podman", "crun", "uidmap", "passt", "dbus-user-session"] * host.containers
    recipe = hashlib.sha256(repr(packages).encode()).hexdigest()[:12]
    kept = CACHE / f"hosts/{host.release}-{host.architecture}-{recipe}"
    if kept.exists():
        return kept
    print(f"making {kept}, once", flush=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as draft:
        root, made = Path(draft, "root"), Path(draft, "made")
        setup = f"python3 -m venv --without-pip {TOOLS}; systemctl -q enable systemd-networkd"
        bootstrap(host.release, root, packages, host.architecture, [f"chroot \"$1\" sh -ec '{setup}'"])
        (root / "etc/systemd/network/only.network").write_text(_NETWORK)
        (root / "etc/hostname").write_text("localhost\n")
        (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
        if not host.has_java_25:
            shutil.copytree("/var/cache/slotrun/jdk", root / "var/cache/slotrun/jdk", symlinks=True)
        made.mkdir()
        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(root / name, made)
        # Linux 5.10 knows neither of these.
        features = "^orphan_file,^metadata_csum_seed"
        run("mkfs.ext4", "-q", "-O", features, "-d", root, made / "disk", "40G", stdout=subprocess.DEVNULL)
        made.rename(kept)
    return kept


def add_test_tools(root, host):
    processor = {"amd64": "x86_64", "arm64": "aarch64"}[host.architecture]
    # The pinned ones need a newer Python than Debian 11's.
    pins = [] if host.python == "3.9" else ["--constraints", ROOT / "tests/requirements.txt"]
    modules = Path(f"{root}{TOOLS}/lib/python{host.python}/site-packages")
    run(
        *(Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--link-mode=copy", *pins),
        *_TEST_TOOLS.split(),
        *("--target", modules, "--python-version", host.python, "--python-platform", f"{processor}-manylinux_2_31"),
    )
    shutil.copy(modules / "bin/uv", f"{root}{TOOLS}/bin")
    if host.units:
        inside(root, f"python3 -m compileall -q -x /tests/ {TOOLS}")


@contextmanager
def mounted(disk):
    root = disk.with_suffix(".mounted")
    root.mkdir()
    run("mount", "-o", "loop", disk, root)
    try:
        yield root
    finally:
        run("umount", "--recursive", root)


def inside(root, script):
    """On the real processor, which is far quicker than the guest's, and has instructions that the guest's lacks."""
    unshared = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
    line = f"ip link set lo up; cd {CHECKOUT}\n{script}"
    return run(*unshared, "sh", "-ec", _ENTER, "-", root, line, stdout=subprocess.PIPE, text=True).stdout


def add_checkout(root, archive):
    """As much of it as the tests read, with the installed Slotrun in place of its build."""
    checkout = Path(f"{root}{CHECKOUT}")
    for folder in ("bin", "build", "runner/app/target"):
        (checkout / folder).mkdir(parents=True)
    run("cp", "--recursive", "--parents", *_CHECKED_OUT, checkout, cwd=ROOT)
    shutil.copy(archive, checkout / "runner/app/target")
    (checkout / "bin/slotrun").symlink_to("/opt/slotrun/bin/slotrun")
    (checkout / "build/slotrun").symlink_to("/opt/slotrun")


def install(root):
    _, *unpacking = shown("cli.md", "Installing")
    inside(root, "\n".join(unpacking))


def add_sandbox_template(root):
    """The guest has no network to build one with, so it gets this machine's under the name that it would give it."""
    recipes = "from slotrun_launcher.sandboxes import recipes"
    sources = f"{ROOT}/runner/launcher/src/main/python:{ROOT}/runner/e2b/src/main/python"
    build = f"{recipes}; print(recipes.build('{CACHE}/sandbox-templates', 'base', print))"
    ours = run(sys.executable, "-c", build, env={"PYTHONPATH": sources}, stdout=subprocess.PIPE, text=True).stdout
    name = inside(
        root, f"PYTHONPATH=/opt/slotrun/lib/python python3 -c \"{recipes}; print(*recipes.layers_of('base'))\""
    )
    cache = root / "root/.cache/slotrun/sandbox-templates"
    cache.mkdir(0o700, parents=True)
    run("cp", "--archive", ours.splitlines()[-1], cache / name.strip())
