"""The graalpy engine as a service and on the command line. Its guard alone is tested in runner/graalpy."""

import json
import os
import re
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

from support import HELPER_IMPORT, JAVA_OPTIONS, ORDINARY_UID, ROOT, Service, require_root, slotrun, write_files
from support.hosts import deployed
from support.wheels import header

HELLO = [ROOT / "examples/hello/main.py", "--input", '{"name":"wörld"}']
GREETING = '{"greeting":"Hello, wörld!"}\n'
ERROR_OF = """\
import os
def error_of(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return type(error).__name__
"""


def test_a_service_refuses_the_engine_unless_it_was_allowed(service):
    folder = service.workspace({"main.py": "open('ran', 'w')"})
    reply = service.execute(folder, engine="graalpy")
    assert reply.status == 403 and "--allow-graalpy" in reply.json["error"]
    assert os.listdir(folder) == ["main.py"]


@pytest.fixture(scope="module", params=["root", pytest.param("pair", marks=pytest.mark.slow)])
def with_slots(request):
    require_root()
    if request.param == "root":
        yield request.getfixturevalue("graalpy_service")
    else:
        with deployed(request.param, "--allow-graalpy") as started:
            yield started


def test_a_step_is_refused_what_its_slot_would_be(with_slots):
    attempts = (
        ERROR_OF
        + """
set_output([
    error_of(open, "private"), error_of(open, "shared", "a"), error_of(os.chmod, "private", 0o666),
    error_of(os.listdir, "closed"), error_of(open, "closed/file"), error_of(open, "new", "w"), open("shared").read(),
])
os.replace("private", "result.json") if os.environ.get("VAR_TAKE") else None
"""
    )
    for engine in ("auto", "graalpy"):
        files = {"main.py": HELPER_IMPORT + attempts, "private": '"secret"', "shared": "text", "closed/file": ""}
        folder = with_slots.workspace(files)
        (folder / "private").chmod(0o600)
        (folder / "closed").chmod(0o700)
        assert with_slots.execute(folder, engine=engine).output == [*["PermissionError"] * 5, None, "text"]
        taken = with_slots.execute(folder, engine=engine, env={"VAR_TAKE": "1"})
        assert "could not read itself" in taken.data["output_error"] and b"secret" not in taken.raw


def test_the_engines_can_go_on_with_each_others_files(with_slots):
    source = """
import os, sys, tempfile
os.makedirs("made/deep", exist_ok=True)
with open("made/deep/log", "a") as log:
    log.write(sys.argv[1])
descriptor, draft = tempfile.mkstemp(dir=".")
os.write(descriptor, open("made/deep/log", "rb").read())
os.replace(draft, "result.json")
"""
    folder = with_slots.workspace({"main.py": source})
    turns = enumerate(["graalpy", "auto", "graalpy"], 1)
    assert [with_slots.execute(folder, f"python3 main.py {n}", engine=e).output for n, e in turns] == [1, 12, 123]


def test_a_step_makes_no_setuid_file_and_no_link_for_the_service_to_trust(with_slots):
    source = """
open("new", "w").close()
os.chmod("new", 0o6755)
set_output([error_of(open, "tool", "a"), error_of(os.symlink, "/", "link"), error_of(open, "pipe")])
"""
    folder = with_slots.workspace({"main.py": HELPER_IMPORT + ERROR_OF + source, "tool": ""})
    (folder / "tool").chmod(0o4777)
    os.mkfifo(folder / "pipe", 0o666)
    assert with_slots.execute(folder, engine="graalpy").output == ["PermissionError"] * 3
    made = (folder / "new").stat()
    assert made.st_uid != 0 and not made.st_mode & (stat.S_ISUID | stat.S_ISGID)


def test_the_state_folder_stays_hidden_and_a_guard_stays_required(with_slots):
    listing = ERROR_OF + f"set_output(error_of(os.listdir, {str(with_slots.state)!r}))"
    reply = with_slots.step(listing, engine="graalpy", guard={"read_paths": [str(with_slots.root)]})
    assert reply.output == "PermissionError"
    assert with_slots.step("", engine="graalpy", folder_guard=None).status == 403


def test_anything_but_a_plain_python_call_is_refused_by_name(with_slots):
    refused = {
        "python3 main.py | cat": "needs a shell",
        "ls": "'ls' is not",
        "python3 -X dev main.py": "no option -X",
        "python3": "nothing to run",
    }
    for command, words in refused.items():
        reply = with_slots.shell(command, engine="graalpy")
        assert reply.status == 400 and words in reply.json["error"] and "graalpy" in reply.json["error"]
    limited = with_slots.step("", engine="graalpy", limits={"memory_mb": 64})
    assert limited.status == 500 and "limit on memory" in limited.json["error"]


def test_packages_are_refused(graalpy_service):
    reply = graalpy_service.execute(graalpy_service.workspace({"main.py": header("greet")}), engine="graalpy")
    assert "graalpy engine cannot install packages" in reply.json["error"]


@pytest.fixture
def no_cpython(folder):
    """A PATH with what the start scripts need, and no python3."""
    (folder / "bin").mkdir()
    for program in ("readlink", "find", "mkdir"):
        (folder / "bin" / program).symlink_to(shutil.which(program))
    assert slotrun("--version", state=folder / "state").returncode == 0  # builds, if that is due
    return {"PATH": str(folder / "bin"), "SLOTRUN_QUICK_BUILD": "1"}


def test_with_no_cpython_the_error_and_doctor_name_the_engine(folder, no_cpython):
    failed = slotrun("run", *HELLO, state=folder / "state", env=no_cpython)
    assert failed.returncode == 125 and "--engine graalpy" in failed.stderr
    for env in (no_cpython, None):
        assert "the JVM's uid and heap" in slotrun("doctor", state=folder / "state", env=env).stdout


def test_run_needs_no_cpython_no_root_and_no_home(folder, no_cpython):
    require_root()
    script = shutil.copy(HELLO[0], folder)
    env = {**no_cpython, "HOME": "/nonexistent", "XDG_CACHE_HOME": "/nonexistent"}
    flags = [script, *HELLO[1:], "--engine", "graalpy"]
    done = slotrun("run", *flags, state="/nonexistent/state", uid=ORDINARY_UID, env=env, cwd=folder)
    assert (done.returncode, done.stdout, done.stderr) == (0, GREETING, "greeting wörld\n")


@pytest.mark.slow
def test_a_service_on_another_system_runs_this_engine_alone(tmp_path):
    """The JVM is told that it runs on macOS, so staging, the guard and collection make no Linux call."""
    # SQLite would believe that too, and load its library for macOS.
    with zipfile.ZipFile(next(ROOT.glob("build/slotrun/lib/sqlite-jdbc-*.jar"))) as jar:
        library = Path(jar.extract(f"org/sqlite/native/Linux/{os.uname().machine}/libsqlitejdbc.so", tmp_path))
    options = f"-Dos.name=Darwin -Dorg.sqlite.lib.path={library.parent} -Dorg.sqlite.lib.name={library.name}"
    with Service("--allow-graalpy", env={"SLOTRUN_JAVA_OPTS": f"{JAVA_OPTIONS} {options}"}) as elsewhere:
        folder = elsewhere.workspace({"main.py": HELPER_IMPORT + "set_output([1.0])"})
        assert elsewhere.execute(folder, engine="graalpy").output == [1.0]
        assert stat.S_IMODE((folder / "result.json").stat().st_mode) == 0o660
        assert "output" not in elsewhere.execute(folder, "python3 -c pass", engine="graalpy").data
        link = "python3 -c \"import os; os.remove('result.json'); os.symlink('main.py', 'result.json')\""
        assert "symbolic link" in elsewhere.execute(folder, link, engine="graalpy").data["output_error"]
        assert "needs Linux; use --engine graalpy" in elsewhere.execute(folder).json["error"]
        assert elsewhere.call("GET", "/health").json["shell_sandbox"]["available"] is False
        assert not re.search(r"jffi\d+\.so", Path(f"/proc/{elsewhere.process.pid}/maps").read_text())


def test_run_loads_and_collects_artifacts_and_leaves_files_to_their_folders_owner(folder):
    require_root()
    source = """
import os, shutil
for name in ("small", "tools"):
    shutil.copytree(artifact_path(name), os.path.join(os.environ["STEP_OUTPUT_DIR"], "out", name))
open("theirs/note", "w").close()
set_output(open(artifact_path("small") + "/a.txt").read())
"""
    write_files(folder, {"step/main.py": HELPER_IMPORT + source, "small/a.txt": "é", "tools/go": "", "theirs/x": ""})
    (folder / "tools/go").chmod(0o755)  # An artifact with a program in it is staged on disk.
    os.chown(folder / "theirs", ORDINARY_UID, ORDINARY_UID)
    options = {"state": folder / "state", "cwd": folder}
    for name in ("small", "tools"):
        assert slotrun("artifact", "put", name, "--id", name, **options).returncode == 0
    flags = "--artifact small --artifact tools --collect-artifact copy=out --allow-write theirs --engine=GraalPy"
    done = slotrun("run", "step/main.py", *flags.split(), **options)
    assert done.stdout == '"é"\n', done.stderr
    copy = json.loads(slotrun("artifact", "show", "copy", **options).stdout)
    assert list(copy["file_artifact_refs"]) == ["small/a.txt", "tools/go"]
    assert (folder / "theirs/note").stat().st_uid == ORDINARY_UID


@pytest.mark.parametrize("flags", [["--allow-net"], ["--python", "python3"], ["--memory", "64M"]])
def test_run_refuses_a_flag_that_the_engine_cannot_honour(folder, flags):
    done = slotrun("run", *HELLO, "--engine", "graalpy", *flags, state=folder / "state")
    assert done.returncode in (2, 125) and flags[0].lstrip("-") in done.stderr and done.stdout == ""


@pytest.mark.slow
def test_a_relay_gives_the_same_output_with_no_cpython(folder, no_cpython):
    state = folder / "state"
    assert slotrun("relay", "init", folder / "relay", state=state).returncode == 0
    usual = slotrun("relay", "run", folder / "relay", state=state)
    embedded = slotrun("relay", "run", folder / "relay", "--engine", "graalpy", state=state, env=no_cpython)
    assert embedded.returncode == 0 and json.loads(embedded.stdout) == json.loads(usual.stdout), embedded.stderr


def test_another_engine_does_not_get_graalpys_jars(folder):
    shown = slotrun("run", *HELLO, state=folder / "state", env={"SLOTRUN_JAVA_OPTS": "-XshowSettings:properties"})
    assert shown.stdout == GREETING and "slotrun-core" in shown.stderr
    assert "python-language" not in shown.stderr and "truffle" not in shown.stderr
