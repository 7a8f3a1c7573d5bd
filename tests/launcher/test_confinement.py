"""What a command can and cannot do, in every kind of deployment."""

import os
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support import HELPER_IMPORT, ORDINARY_UID, PYTHON, as_user, require_root, wait_until, write_files
from support.hosts import deployed, descendants, landlock_of, processes_naming, run_area, scratch_in

SECRET = "kept-from-this-command"
# On Linux 5.13 to 5.18, mounts guard files alone.
OLDEST = ("root, Landlock 1", "user, Landlock 1", "container, Landlock 1")
WITH_SLOTS = ("root", "pair", "container", OLDEST[0], OLDEST[2])
WITH_MOUNTS = ("root", "pair", "user", *OLDEST[:2])
READ = "0" if os.uname().machine == "x86_64" else "63"
ATTEMPT = """
def attempt(action):
    try: action(); return "allowed"
    except OSError: return "denied"
"""


@pytest.fixture(scope="module", params=["root", "pair", "user", "container", "no-userns", *OLDEST])
def host(request):
    require_root()
    with deployed(request.param) as service:
        service.kind = request.param
        yield service


def only(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True)


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_the_main_job(host, engine):
    step = """
import agentworks_output, os, teamlib
helper = os.path.dirname(agentworks_output.__file__)
staged = os.stat(os.path.dirname(helper))
set_output({
    "team": teamlib.NAME,
    "staged": os.path.dirname(helper),
    "owner_and_mode": [staged.st_uid, oct(staged.st_mode & 0o7777)],
    "append": attempt(lambda: open(agentworks_output.__file__, "a")),
    "add": attempt(lambda: open(helper + "/new.py", "w")),
    "write_lib": attempt(lambda: open(teamlib.__file__, "a")),
    "sibling": attempt(lambda: open("../other/note.txt")),
    "beside": attempt(lambda: open("../new.txt", "w")),
    "uid": os.getuid(),
})
"""
    files = {"main.py": HELPER_IMPORT + ATTEMPT + step, "../lib/teamlib.py": "NAME = 'ours'", "../other/note.txt": "x"}
    folder = host.workspace(files)
    lib = str(folder.parent / "lib")
    reply = host.execute(folder, env={"PYTHONPATH": lib}, guard={"read_paths": [lib]}, engine=engine)
    value, service_uid = reply.output, host.uid or 0

    assert reply.data["engine"] == ("warm" if engine == "auto" else "cold")
    assert value["team"] == "ours"
    assert {value[key] for key in ("append", "add", "write_lib", "sibling", "beside")} == {"denied"}
    assert Path(value["staged"]).name.startswith("output-helper-") and not Path(value["staged"]).exists()
    assert value["owner_and_mode"] == [service_uid, "0o2750" if host.kind in WITH_SLOTS else "0o700"]
    assert (value["uid"] not in (0, service_uid)) if host.kind in WITH_SLOTS else value["uid"] == ORDINARY_UID
    result = (folder / "result.json").stat()
    assert (result.st_uid, result.st_mode & 0o7777) == (value["uid"], 0o660)


def test_ordinary_tools_work(host):
    pool = "import multiprocessing as m, ssl; ssl.create_default_context(); print(m.Pool(2).map(abs, [-1, -2]))"
    command = (
        f'python3 -m pip list | grep -c "^pip " && python3 -c "{pool}" && python3 -m venv --without-pip v && '
        'v/bin/python -c pass && mktemp >/dev/null && touch "$HOME/x" && echo done >/dev/stderr'
    )
    data = host.shell(command).data
    assert (data["exit_code"], data["stdout"], data["stderr"][-5:]) == (0, "1\n[1, 2]\n", "done\n"), data


def test_a_command_has_no_privilege(host):
    step = """
import ctypes, os
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
libc = ctypes.CDLL(None, use_errno=True)
set_output([status[key] for key in ("CapEff", "CapPrm", "CapAmb", "NoNewPrivs")] + [
    libc.unshare(0x10000000), libc.clone(libc.pause, ctypes.byref(ctypes.create_string_buffer(9000), 8192), 0x8000, 0),
    libc.ptrace(0, 0, 0, 0), libc.syscall(425, 1, bytes(120)), 0 in os.getgroups(),
    "SECRET" in open("/proc/self/environ").read() or "TOKEN" in open("/proc/self/environ").read()])
"""
    assert host.step(step).output == ["0" * 16] * 3 + ["1", -1, -1, -1, -1, False, False]


def test_the_hosts_loopback_and_abstract_sockets_are_out_of_reach(host):
    name = "\0slotrun-test-" + secrets.token_hex(8)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(name)
        abstract.listen()
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            step = f"""{ATTEMPT}
import socket
attempt(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()}))
set_output([attempt(lambda: socket.create_connection({tcp.getsockname()})),
            attempt(lambda: socket.socket(socket.AF_UNIX).connect({name!r}))])
"""
            assert host.step(step, guard={"deny_network": True}).output == ["denied", "denied"]
            with pytest.raises(BlockingIOError):
                udp.recv(1, socket.MSG_DONTWAIT)
            assert host.step(step).output == ["denied", "denied"]
            with pytest.raises(BlockingIOError):
                udp.recv(1, socket.MSG_DONTWAIT)
            bare = subprocess.check_output([PYTHON, "-c", "set_output = print" + step], text=True)
            assert bare == "['allowed', 'allowed']\n" and udp.recv(1) == b"x"


@pytest.mark.parametrize("flags", [[], ["--egress", "host"]])
def test_a_command_without_a_slot_or_mounts_cannot_reach_its_users_sockets(flags):
    require_root()
    with deployed("no-userns, Landlock 6", *flags) as service:
        path = service.root / "bus"
        with socket.socket(socket.AF_UNIX) as bus:
            bus.bind(str(path))
            bus.listen()
            os.chown(path, ORDINARY_UID, -1)
            connect = f"socket.socket(socket.AF_UNIX).connect({str(path)!r})"
            subprocess.run([PYTHON, "-c", f"import socket; {connect}"], user=ORDINARY_UID, check=True)
            step = f"{ATTEMPT}import socket\nset_output([attempt(lambda: {connect}), attempt(socket.socketpair)])"
            for guard in ({}, {"deny_network": True}):
                assert service.step(step, guard=guard).output == ["denied", "allowed"]


def test_the_runners_own_files_are_out_of_reach_even_inside_a_grant(host):
    area = run_area(host)
    launcher = host.launcher.socket if host.kind == "pair" else area / "launcher.sock"
    write_files(host.state, {"token": SECRET})
    step = f"""{ATTEMPT}
import socket
def ask():
    launcher = socket.socket(socket.AF_UNIX)
    launcher.connect({str(launcher)!r})
set_output([attempt(ask), attempt(lambda: open({str(host.state / "token")!r})),
            attempt(lambda: open({str(area / "lock")!r})), attempt(lambda: open({str(host.log)!r}))])
"""
    host.state.chmod(0o755)
    guard = {"read_paths": [str(host.root), str(area.parents[1])]}
    assert host.step(step, guard=guard).output == ["denied", "denied", "denied", "allowed"]
    blocked_too = guard | {"blocked_paths": [str(host.state), str(area.parent)]}
    assert host.step(step, guard=blocked_too).output == ["denied", "denied", "denied", "allowed"]
    refused = host.shell("true", guard={"read_paths": [str(host.state / "token")]})
    assert refused.status == 400 and "never granted" in refused.json["error"]


@pytest.mark.parametrize("ending", ["exit", "timeout"])
def test_the_whole_tree_ends(host, ending):
    mark = f"9{secrets.randbelow(10**9)}"
    command = (
        f"(setsid sh -c 'trap \"\" TERM; touch up; sleep {mark}' &) ; until [ -e up ]; do sleep 0.01; done; echo up"
    )
    reply = host.shell(command) if ending == "exit" else host.shell(command + "; sleep 99", timeout=2)
    assert processes_naming(mark) == []
    assert (reply.status, reply.data["stdout"]) == (200 if ending == "exit" else 408, "up\n")
    assert ("[background]" in reply.data["stderr"]) == (ending == "exit")


def test_a_signal_to_its_own_group_reaches_no_other_command(host):
    folder = host.workspace()
    with ThreadPoolExecutor() as pool:
        other = pool.submit(host.execute, folder, "touch up; until [ -e go ]; do sleep 0.02; done")
        wait_until((folder / "up").exists)
        assert host.shell("kill -9 0").data["exit_code"] == 137
        (folder / "go").touch()
        assert other.result().data["exit_code"] == 0


def test_closed_and_deep_folders_are_cleaned_up(host):
    step = """
import os
os.chdir(os.environ["HOME"])
os.makedirs("a/b"); open("a/b/c", "w").close(); os.chmod("a/b", 0); os.chmod("a", 0o500)
for _ in range(40): os.mkdir("d" * 200, 0o700); os.chdir("d" * 200)
set_output(1)
"""
    assert host.step(step).output == 1
    assert scratch_in(run_area(host)) == []


def test_an_old_script_may_leave_its_result_private(host):
    assert host.shell("umask 077; echo 5 > result.json").output == 5


@only(*WITH_SLOTS)
def test_users_keep_their_own_uids_and_cannot_reach_each_other(host):
    mark = "mark" + secrets.token_hex(8)
    folder = host.workspace()
    hold = f'echo {SECRET} | tee note "$TMPDIR/{mark}"; echo "$TMPDIR $$" > up.new; mv up.new up'
    hold += f"; touch /dev/shm/{mark}; until [ -e go ]; do sleep 0.02; done; rm /dev/shm/{mark}; id -u > result.json"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(host.execute, folder, hold, user="ann")
        temp, pid = wait_until(lambda: (folder / "up").exists() and (folder / "up").read_text().split())
        look = f"cat {folder}/note {temp}/{mark} /proc/{pid}/cwd/note; ls /dev/shm /tmp; id -u > result.json"
        second = host.shell(look + ("; ps ax -o uid= | sort -u" if host.kind in WITH_MOUNTS else ""), user="bob")
        (folder / "go").touch()
    assert SECRET not in second.data["stdout"] and mark not in second.data["stdout"]
    assert str(first.result().output) not in second.data["stdout"]
    assert first.result().output != second.output
    assert host.shell("id -u > result.json", user="ann").output == first.result().output


@only(*WITH_MOUNTS)
def test_blocks_beat_grants_and_survive_a_rename(host):
    folder = host.workspace({"a/b/key": SECRET, "db/x": SECRET, "db/inner/y": SECRET, "fixed/f": "same", "p/ro/r": "r"})
    for path in folder.rglob("*"):
        path.chmod(0o777)
    guard = {
        "write_paths": [str(folder), f"{folder}/db/inner", f"{folder}/fixed/new"],
        "read_paths": [f"{folder}/p/ro"],
        "blocked_paths": [f"{folder}/a/b/key", f"{folder}/db/", f"{folder}/absent", "/etc/debian_version"],
        "blocked_write_paths": [f"{folder}/fixed"],
    }
    tries = (
        "cat a/b/key db/x db/inner/y /etc/debian_version; ls db; mv a z; mv a/b a/z; rm a/b/key fixed/f p/ro/r; mv p q"
    )
    reply = host.execute(folder, tries + "; echo x > fixed/f; cat fixed/f; touch a/b/new && echo ' ok'", guard=guard)
    assert reply.data["stdout"] == "same ok\n"
    assert "unenforced_blocks" not in reply.data
    assert (folder / "a/b/key").read_text() == SECRET and (folder / "p/ro/r").exists()
    assert not (folder / "fixed/new").exists()


def test_a_command_is_the_kernels_first_choice_when_memory_runs_out(host):
    assert host.step("set_output(int(open('/proc/self/oom_score_adj').read()))").output == 1000


@only("container")
def test_a_worker_that_only_waits_is_not(host):
    def scores():
        folders = [Path(f"/proc/{pid}") for pid in descendants(host.process.pid)]
        with suppress(OSError):
            waiting = [f for f in folders if (f / "syscall").read_text().split()[0] == READ and is_worker(f)]
            return {(folder / "oom_score_adj").read_text() for folder in waiting}

    def is_worker(folder):
        return (folder / "comm").read_text() == "slotrun-starter\n"

    host.step("pass")
    assert wait_until(scores, "a waiting worker") == {Path("/proc/self/oom_score_adj").read_text()}


def meanwhile(host, action, command, guard):
    """Does something from outside once the command has started, and then lets it go on."""
    folder = host.workspace()
    with ThreadPoolExecutor() as pool:
        line = f"echo before; sleep 0.1; touch up; until [ -e go ]; do {command}; done; echo 1 > result.json"
        running = pool.submit(host.execute, folder, line, guard=guard)
        wait_until(lambda: (folder / "up").exists() or running.done())
        action()
        (folder / "go").touch()
    return running.result().data


@only(*WITH_MOUNTS)
@pytest.mark.parametrize(
    ("blocked", "source", "target"),
    [("a/key", "b/key", "a/key"), ("a/key", "b", "a"), ("a/missing", "b/key", "a/missing")],
)
def test_a_command_whose_block_is_lost_is_ended_before_it_can_tell(host, blocked, source, target):
    shown = host.workspace({"a/key": "old", "b/key": SECRET})

    def save():
        if source == "b":
            (shown / "a").rename(shown / "old")
        (shown / source).replace(shown / target)

    guard = {"read_paths": [str(shown)], "blocked_paths": [f"{shown}/{blocked}"]}
    data = meanwhile(host, save, f"read -r x 2>/dev/null < {shown}/{blocked}; printf %s $x", guard)
    assert (data["exit_code"], data["stdout"], "output" in data) == (137, "before\n", False)
    assert f"the blocked path {shown}/{blocked} was" in data["output_error"] in data["stderr"]


@only("root")
def test_changes_that_lose_no_block_end_no_command(host):
    shown = host.workspace({"key": "old", "db/x": "", "next": "", "plan.json": ""})

    def change():
        (shown / "key").write_text(SECRET)
        (shown / "db/y").write_text(SECRET)
        (shown / "next").replace(shown / "plan.json")

    guard = {"read_paths": [str(shown)], "blocked_paths": [f"{shown}/key", f"{shown}/db"]}
    data = meanwhile(host, change, "sleep 0.01", guard | {"blocked_write_paths": [f"{shown}/plan.json"]})
    assert (data["exit_code"], data["output"]) == (0, 1)


@only(*WITH_MOUNTS)
def test_a_missing_blocked_path_cannot_be_made_and_stays_missing(host):
    folder = host.workspace({"file": ""})
    guard = {
        "blocked_write_paths": [f"{folder}/plan.json", f"{folder}/deep/er/x.txt", f"{folder}/file/below"],
        "blocked_paths": [f"{folder}/db/"],
    }
    tries = "echo x > plan.json; echo x > new; mv new plan.json; mkdir -p db; echo x > db/x; mv deep other; rm file"
    reply = host.execute(folder, tries + "; echo x > deep/er/x.txt; echo x > deep/er/free", guard=guard)
    assert reply.data["exit_code"] == 0
    left = {str(path.relative_to(folder)) for path in folder.rglob("*")}
    assert left == {"file", "new", "deep", "deep/er", "deep/er/free"}


@only("root")
def test_a_placeholder_lasts_until_its_last_command_and_keeps_what_was_put_in_it(host):
    shared = host.workspace()
    guard = {"write_paths": [str(host.docs)], "blocked_paths": [f"{shared}/a.json", f"{shared}/b.json"]}

    def use():
        assert host.shell("true", guard=guard).data["exit_code"] == 0
        (shared / "b.json").write_text("kept")

    assert meanwhile(host, use, "sleep 0.01", guard)["exit_code"] == 0
    assert {path.name: path.read_text() for path in shared.iterdir()} == {"b.json": "kept"}


@only("root")
def test_a_block_holds_through_a_link_that_a_command_made(host):
    folder = host.workspace({"key": SECRET})
    host.execute(folder, "ln -s key link")
    assert host.execute(folder, "cat link", guard={"blocked_paths": [f"{folder}/link"]}).data["stdout"] == ""


def test_the_output_folder_is_the_commands_own_while_it_runs(host):
    step = """
import os, pathlib, shutil, subprocess, tempfile
source = tempfile.mkdtemp()
pathlib.Path(source, "page").write_text("hi")
shutil.copytree(source, ".", dirs_exist_ok=True)
line = f"cp -a {source}/. . && tar cC {source} . | tar x && git init -q && git status --short"
set_output(subprocess.getstatusoutput(line))
"""
    folder = host.workspace({"main.py": HELPER_IMPORT + step})
    assert host.execute(folder).output == [0, "?? main.py\n?? page"]
    if host.kind in WITH_SLOTS:
        assert (folder.stat().st_uid, folder.stat().st_mode & 0o7777) == (host.uid or 0, 0o2770)


@only(*WITH_SLOTS)
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_that_two_users_may_write_locks_neither_out(host, journal):
    step = f"""
import os, sqlite3
os.makedirs("data", exist_ok=True)
db = sqlite3.connect("data/books")
db.executescript("pragma journal_mode = {journal}; create table if not exists t(n); insert into t values (1)")
set_output(db.execute("select count(*) from t").fetchone()[0])
"""
    folder = host.workspace({"main.py": HELPER_IMPORT + step})
    assert host.execute(folder, user="ann").output == 1
    if host.kind == "root":
        # As an earlier release let it happen: a second slot fails, and leaves its own log beside the database.
        group = (folder / "data/books").stat().st_gid
        other = as_user(host.shell("id -u > result.json", user="cy").output) | {"group": group, "umask": 0o007}
        script = step.replace("set_output", "print")
        assert subprocess.run([PYTHON, "-c", script], cwd=folder, capture_output=True, **other).returncode
    assert [host.execute(folder, user=user).output for user in ("bob", "ann", "bob")] == [2, 3, 4]


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_a_write_to_the_helper_is_a_permission_error(host, engine):
    step = """
import agentworks_output, contextlib, os
file = agentworks_output.__file__
with contextlib.suppress(OSError):
    os.chmod(file, 0o777)
def error(action, *arguments):
    try: action(*arguments)
    except OSError as error: return type(error).__name__ if error.errno != 30 else "read-only"
errors = [error(open, file, "w"), error(open, file, "a"), error(open, file + "2", "w"), error(os.truncate, file, 0)]
set_output([*errors, error(os.unlink, file), error(os.mkdir, os.environ["PYTHONPATH"] + "/x")])
"""
    errors = host.step(step, engine=engine).output
    # With no slot, and no Landlock that judges a truncation, it takes a read-only mount.
    if host.kind.startswith("user") and landlock_of(host.kind) < 3:
        errors = [error.replace("read-only", "PermissionError") for error in errors]
    assert errors == ["PermissionError"] * 6


def test_the_keeper_lends_a_command_none_of_its_files(host):
    step = """
import os
keeper = f"/proc/{os.getppid()}"
def shows(action, name):
    try: action(f"{keeper}/{name}"); return True
    except OSError: return False
set_output([shows(os.stat, "root/etc"), shows(os.stat, "cwd/."), shows(open, "mem")])
"""
    assert host.step(step).output == [False] * 3


def test_the_write_limit_counts_all_of_a_commands_files_and_processes(host):
    line = "for n in $(seq 150); do head -c 1M /dev/zero > $n; sleep 0.005; done; echo 1 > result.json"
    data = host.shell(line, limits={"write_mb": 4}).data
    assert (data["exit_code"], data["limit_exceeded"]) == (137, "write") and "over 4 MiB" in data["stderr"]


def test_a_command_is_not_charged_for_holes_or_for_what_others_write(host):
    folder = host.workspace()
    with ThreadPoolExecutor() as pool:
        line = "truncate -s 20G hole; until [ -e go ]; do sleep 0.02; done; sleep 0.1"
        running = pool.submit(host.execute, folder, line, limits={"write_mb": 2})
        wait_until((folder / "hole").exists)
        (folder / "outsiders").write_bytes(bytes(16 << 20))
        (folder / "go").touch()
    assert running.result().data["exit_code"] == 0


@only(*WITH_MOUNTS)
def test_a_grant_below_a_closed_folder_of_another_grant(host):
    folder = host.workspace({"main.py": HELPER_IMPORT + "set_output(1)"})
    folder.parent.chmod(0o700)
    assert host.execute(folder, guard={"read_paths": [str(host.docs)]}).output == 1


@only(*WITH_MOUNTS)
def test_files_can_be_renamed_between_nested_write_paths(host):
    folder = host.workspace({"main.py": "import os; open('f', 'w').close(); os.rename('f', 'out/f')"})
    assert host.execute(folder, guard={"write_paths": [str(folder), f"{folder}/out"]}).data["stderr"] == ""
    assert (folder / "out/f").exists()


@only(*WITH_MOUNTS)
def test_an_offline_command_has_a_loopback_of_its_own(host):
    step = """
import socket
server = socket.socket(); server.bind(("127.0.0.1", 8000)); server.listen()
client = socket.create_connection(("127.0.0.1", 8000)); server.accept()[0].close(); set_output(client.recv(1) == b"")
"""
    assert [host.step(step, guard={"deny_network": True}).output for _ in range(12)] == [True] * 12


@only("container", "no-userns")
@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"guard": {"blocked_paths": ["@/x"]}}, "cannot block "),
        ({"guard": {"blocked_write_paths": ["@/x"]}}, "cannot block writes to"),
        ({"guard": {"blocked_write_paths": ["@/missing"]}}, "cannot block writes to"),
        ({"limits": {"memory_mb": 64}}, "memory"),
        ({"limits": {"processes": 8}}, "processes"),
        ({"limits": {"cpus": 1}}, "cpus"),
        ({"limits": {"tmp_mb": 8}}, "tmp"),
    ],
)
def test_what_the_host_cannot_give_is_refused_by_name(host, fields, named):
    folder = host.workspace({"x": SECRET})
    guard = {key: [path.replace("@", str(folder)) for path in paths] for key, paths in fields.get("guard", {}).items()}
    reply = host.execute(folder, "touch ran", **(fields | {"guard": guard}))
    assert (reply.status, reply.json["message"]) == (500, "Failed to setup isolated execution")
    assert reply.json["error"].startswith("SANDBOX_UNAVAILABLE:") and named in reply.json["error"]
    assert not (folder / "ran").exists()


def test_health_and_start_up_say_what_is_not_enforced(host):
    sandbox = host.call("GET", "/health").json["shell_sandbox"]
    assert sandbox["available"] and {"files", "network", "tree_kill"} <= set(sandbox["enforced"])
    assert ("mounts" in sandbox["enforced"]) == (host.kind in WITH_MOUNTS)
    assert ("slots" in sandbox["enforced"]) == (host.kind in WITH_SLOTS)
    assert all(f"not enforced: {name} (" in host.log.read_text() for name in sandbox["not_enforced"])


def test_only_a_command_outside_a_slot_may_come_without_a_guard(host):
    folder = host.workspace({"../other": "seen"})
    reply = host.execute(folder, "cat ../other; echo 1 > result.json", folder_guard=None)
    if host.kind in WITH_SLOTS:
        assert reply.status == 403 and "without a folder guard" in reply.json["message"]
    else:
        assert (reply.data["stdout"], reply.output) == ("seen", 1)


def test_a_link_that_a_command_made_grants_nothing(host, folder):
    write_files(folder, {"note": SECRET})
    workspace = host.workspace()
    assert host.execute(workspace, f"ln -s {folder} out").data["exit_code"] == 0
    read = host.execute(workspace, "cat out/note", guard={"read_paths": [f"{workspace}/out"]})
    assert read.data["exit_code"] == 1 and SECRET.encode() not in read.raw
    written = host.execute(workspace, "true", guard={"write_paths": [f"{workspace}/out/new"]})
    assert (written.status, os.listdir(folder)) == (400, ["note"])


@only(*WITH_SLOTS)
def test_a_slots_link_is_not_followed_even_inside_the_docs_folder(host):
    theirs, ours = host.workspace({"note": SECRET}), host.workspace()
    host.execute(ours, f"ln -s {theirs} out")
    assert host.execute(ours, "true", guard={"write_paths": [f"{ours}/out"]}).status == 400
    assert theirs.stat().st_mode & 0o7777 == 0o755


def test_an_operators_link_is_followed_and_keeps_its_name(host):
    folder = host.workspace({"main.py": HELPER_IMPORT + "set_output(1)"})
    alias = folder.parent / "alias"
    alias.symlink_to("w")
    assert host.execute(alias, f"python3 {alias}/main.py").output == 1


def test_a_grant_may_lie_1200_folders_deep(service):
    folder = service.workspace()
    subprocess.run(["mkdir", "-p", deep := f"{folder}/{'d/' * 1200}"], check=True)
    guard = {"write_paths": [], "read_paths": [deep]}
    assert service.execute(folder, f"cd {deep}", guard=guard).data["exit_code"] == 0


def test_no_command_reads_anothers_command_line(host):
    folder, mark = host.workspace(), secrets.token_hex(8)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(host.execute, folder, f"touch up; until [ -e go ]; do sleep 0.02; done # {mark}")
        wait_until((folder / "up").exists)
        seen = host.shell("cat /proc/$$/cmdline /proc/[0-9]*/cmdline # own", user="user-b").data["stdout"]
        (folder / "go").touch()
    assert held.result().status == 200 and "# own" in seen and mark not in seen


@only("root")
def test_a_read_path_in_a_write_path_may_go_but_not_be_replaced(host):
    shown = host.workspace({"fixed": "old", "going": "", "next": "new"})
    guard = {"write_paths": [str(host.docs)], "read_paths": [f"{shown}/fixed", f"{shown}/going"]}
    assert meanwhile(host, (shown / "going").unlink, "sleep 0.01", guard)["output"] == 1
    data = meanwhile(host, lambda: (shown / "next").replace(shown / "fixed"), "sleep 0.01", guard)
    assert data["exit_code"] == 137 and f"read-only path {shown}/fixed was" in data["output_error"]
