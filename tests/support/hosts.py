"""The ways that Slotrun is deployed, and a look at what it leaves on the host."""

import ctypes
import os
import secrets
import shutil
import subprocess
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

from . import ORDINARY_UID, PYTHON, ROOT, SLOTRUN, Service, clean_env, new_folder


def restricted(kind, uid=0):
    """A prefix that starts a command as on a lesser host."""
    return [PYTHON, str(Path(__file__).with_name("restricted.py")), kind, str(uid)]


class RootLauncher:
    """`slotrun launcher`, for a service that runs as ORDINARY_UID."""

    def __init__(self, *flags):
        self.folder = new_folder()
        self.socket = self.folder / "launcher.sock"
        self.flags = flags
        self.start()

    def start(self):
        identity = ["--service-user", str(ORDINARY_UID), "--group", str(ORDINARY_UID), "--uid-range", "48300-48399"]
        command = [SLOTRUN, "launcher", "--socket", self.socket, *identity, *self.flags]
        env = clean_env({"ROOTS_OWN_SECRET": "1"})
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        with self.process.stdout:
            assert self.process.stdout.readline() == f"Listening: {self.socket}\n"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
        subprocess.run(["rm", "-rf", self.folder], check=True)


@contextmanager
def deployed(kind, *flags, env=None):
    """A kind such as "root, Landlock 1" uses no more of Landlock than a kernel with that ABI has."""
    kind, _, abi = kind.partition(", Landlock ")
    if abi:
        with _older_landlock(abi) as capped, deployed(kind, *flags, env=capped | (env or {})) as service:
            yield service
        return
    if kind == "pair":
        with (
            RootLauncher() as launcher,
            Service("--launcher", launcher.socket, *flags, env=env, uid=ORDINARY_UID) as service,
        ):
            service.launcher = launcher
            yield service
        return
    options = {
        "root": {},
        "user": {"uid": ORDINARY_UID},
        "container": {"prefix": restricted("container")},
        "no-userns": {"uid": ORDINARY_UID, "prefix": restricted("no-userns", ORDINARY_UID)},
    }
    with Service(*flags, env=env, **options[kind]) as service:
        yield service


def landlock_of(kind):
    """The ABI that such a deployment uses."""
    real = ctypes.CDLL(None).syscall(444, None, 0, 1)
    return min(real, int(kind.partition(", Landlock ")[2] or real))


@contextmanager
def _older_landlock(abi):
    folder = new_folder()
    try:
        shutil.copytree(ROOT / "build/slotrun/lib/python", folder, dirs_exist_ok=True)
        with (folder / "slotrun_launcher/landlock.py").open("a") as module:
            module.write(f"\nversion = lambda real=version: min(real(), {abi})\n")
        yield {"SLOTRUN_JAVA_OPTS": f"{os.environ.get('SLOTRUN_JAVA_OPTS', '')} -Dslotrun.launcher.dir={folder}"}
    finally:
        shutil.rmtree(folder)


@contextmanager
def limited_cgroup(most_bytes):
    """A prefix that starts a command in a cgroup with that much memory, as a container's is."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    on_v1 = next((path for _, names, path in lines if names == "memory"), None)
    group = Path(f"/sys/fs/cgroup/memory{on_v1}" if on_v1 else "/sys/fs/cgroup", f"test-{secrets.token_hex(6)}")
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if on_v1 else "memory.max")).write_text(str(most_bytes))
        yield ["sh", "-c", f'echo 0 > {group}/cgroup.procs && exec "$@"', "-"]
    finally:
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


def _proc_files(name):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield int(folder.name), (folder / name).read_text(errors="replace")


def processes_naming(text):
    return [pid for pid, line in _proc_files("cmdline") if text in line]


def process_tree():
    """Each pid's children, from one pass over /proc."""
    tree = defaultdict(list)
    for pid, stat in _proc_files("stat"):
        tree[int(stat.rpartition(")")[2].split()[1])].append(pid)
    return tree


def children(parent):
    return process_tree()[parent]


def descendants(parent, tree=None):
    tree = tree or process_tree()
    return [found for child in tree[parent] for found in (child, *descendants(child, tree))]


def gate_of(service):
    names = dict(_proc_files("comm"))
    return next(pid for pid in descendants(service.process.pid) if names.get(pid) == "slotrun-gate\n")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def cgroups_of(pids):
    """The folders of the launcher's cgroup trees that hold any of these processes."""
    names = set()
    for pid in pids:
        with suppress(OSError):
            parts = Path(f"/proc/{pid}/cgroup").read_text().replace("\n", "/").split("/")
            names |= {part for part in parts if part.startswith("slotrun-")}
    return cgroups_named(names)


def cgroups_named(names):
    """Other tests' cgroups come and go meanwhile, which `os.walk` bears and `Path.rglob` does not."""
    return [Path(folder, name) for folder, inside, _ in os.walk("/sys/fs/cgroup") for name in inside if name in names]


def run_area(service):
    """The service's own folder of scratch, as a step sees it."""
    return Path(service.step("import os; set_output(os.environ['PYTHONPATH'])").output).parents[1]


def scratch_in(area):
    """All that commands have left there. A shelf holds artifacts that are kept for their next load."""
    slots = [slot for slot in area.iterdir() if slot.is_dir() and slot.name != "bin"]
    return [path for slot in slots for path in slot.iterdir() if path.name != "shelf"]
