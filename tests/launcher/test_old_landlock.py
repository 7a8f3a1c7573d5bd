"""Linux 5.13 to 6.1, whose Landlock judges no truncation, and at first lets no file leave its folder."""

import errno
import os
import subprocess

import pytest

from support import HELPER_IMPORT, ORDINARY_UID, new_folder, require_root
from support.hosts import deployed
from support.wheels import header, offline, wheel

KEPT = "not this command's to change"
ERROR = """
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
def error(action, *arguments, **options):
    try: result = action(*arguments, **options)
    except OSError as failed: return failed.errno
    return ctypes.get_errno() if result == -1 else 0
"""


@pytest.fixture(scope="module", params=["root, Landlock 1", "container, Landlock 1", "no-userns, Landlock 1"])
def host(request):
    require_root()
    cache = new_folder(ORDINARY_UID if "no-userns" in request.param else None)
    with deployed(request.param, env=offline(cache) | {"SLOTRUN_UV": ""}) as service:
        yield service
    subprocess.run(["rm", "-rf", cache], check=True)


def open_to_all(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o777)


@pytest.mark.parametrize("guard", [{}, {"deny_network": True}], ids=["gated", "offline"])
def test_files_move_and_shrink_within_a_grant_as_on_any_host(host, guard):
    step = """
os.makedirs("a/é"); os.mkdir("b"); open("a/é/f", "w").write("text"); open("x", "w").write("x")
a, here = os.open("a", os.O_RDONLY), os.getcwd()
set_output([
    error(os.rename, "a/é/f", here + "/b/f"), error(os.link, "b/f", "g", dst_dir_fd=a), error(os.link, "b/f", "h"),
    error(os.rename, "é/", "b/moved/", src_dir_fd=a), error(os.truncate, "a/g", 2), open("b/f").read(),
    error(libc.renameat2, -100, b"x", a, b"g", 1), error(libc.renameat2, -100, b"x", a, b"g", 2), open("x").read(),
    error(os.link, "x", "y"), error(os.rename, "y", "z"),
    error(os.rename, "gone", "b/gone"), error(os.rename, "x", "gone/x"), error(os.rename, "b", "b/moved/b"),
    error(os.truncate, "gone", 0), error(os.truncate, "a", 0), error(os.truncate, "x", -1), sorted(os.listdir("b"))])
"""
    failures = [errno.ENOENT, errno.ENOENT, errno.EINVAL, errno.ENOENT, errno.EISDIR, errno.EINVAL]
    assert host.step(ERROR + step, guard=guard).output == [
        *[0] * 5,
        "te",
        errno.EEXIST,
        0,
        "te",
        *[0] * 2,
        *failures,
        ["f", "moved"],
    ]


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_no_file_outside_the_write_paths_is_moved_or_truncated(host, engine):
    step = """
open("own", "w").close()
def attempts(folder):
    os.symlink(f"../{folder}", folder)
    for file in (f"../{folder}/f", f"{folder}/f", os.path.abspath(f"../{folder}/f"), f"/proc/self/cwd/../{folder}/f"):
        yield error(os.truncate, file, 0)
        for flags in (os.O_TRUNC, os.O_TRUNC | 3, os.O_TRUNC | os.O_WRONLY):
            yield error(os.open, file, flags)
            yield error(libc.syscall, 437, -100, file.encode(), flags.to_bytes(24, "little"), 24)
        for move in (os.rename, os.link):
            yield from (error(move, file, "taken"), error(move, "own", file + "2"))
        yield error(libc.renameat2, -100, b"own", -100, file.encode(), 2)
    os.symlink(f"../{folder}/f", folder + "-link")
    yield error(os.truncate, folder + "-link", 0)
    yield error(libc.linkat, -100, folder.encode() + b"-link", -100, b"taken", 0x400)
set_output([*attempts("read"), *attempts("ungranted"), *attempts("w2")])
"""
    outside = {f"../{name}/f": KEPT for name in ("read", "ungranted", "w2")}
    folder = host.workspace({"main.py": HELPER_IMPORT + ERROR + step, **outside})
    open_to_all(folder.parent)
    errors = host.execute(folder, guard={"read_paths": [f"{folder.parent}/read"]}, engine=engine).output
    assert len(errors) == 150 and all(errors)
    assert all([path.read_text() for path in (folder / name).parent.iterdir()] == [KEPT] for name in outside)


def test_modes_hold_within_a_grant(host):
    step = "set_output([error(os.rename, 'shut/f', 'f'), error(os.truncate, 'shut/f', 0)])"
    folder = host.workspace({"main.py": HELPER_IMPORT + ERROR + step, "shut/f": KEPT})
    for path, mode in ((folder / "shut", 0o575), (folder / "shut/f", 0o464)):
        os.chown(path, 1, 0)
        path.chmod(mode)
    assert host.execute(folder).output == [errno.EACCES] * 2


def test_packages_are_installed(host):
    source = header("./wheels/greet-1.0-py3-none-any.whl") + HELPER_IMPORT + "import greet; set_output(greet.VERSION)"
    assert host.execute(host.workspace(wheel("greet") | {"main.py": source})).output == "1.0"
