"""One tenant's bad afternoon is not another's: limits, admission, metrics and logs."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Service, new_folder, require_root, wait_until
from support.hosts import limited_cgroup, restricted

HOLD = "touch up; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture(scope="module")
def cramped():
    require_root()
    disk = new_folder()
    image = disk.with_suffix(".image")
    subprocess.run(["mkfs.ext4", "-q", "-m0", image, "200M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, disk], check=True)
    image.unlink()
    try:
        with Service(root=disk) as started:
            yield started, disk
    finally:
        subprocess.run(["umount", "-l", disk], check=True)
        disk.rmdir()


def metric(service, name):
    found = re.search(rf"^{re.escape(name)} (\S+)$", service.call("GET", "/metrics").raw.decode(), re.MULTILINE)
    return float(found[1]) if found else 0


@pytest.mark.parametrize("engine", ["auto", "cold"])
@pytest.mark.parametrize(
    ("step", "limits", "reason"),
    [
        ("x = [b'm' * (16 << 20) for _ in range(64)]", {"memory_mb": 96}, "memory"),
        ("import subprocess; [subprocess.Popen(['sleep', '60']) for _ in range(50)]", {"processes": 10}, "processes"),
        (
            (
                "import threading as t, time; "
                "[t.Thread(target=time.sleep, args=(60,), daemon=True).start() for _ in range(50)]"
            ),
            {"processes": 10},
            "processes",
        ),
        ("open('/tmp/big', 'wb').write(bytes(9 << 20))", {"tmp_mb": 8}, "tmp"),
        ("open('/dev/shm/big', 'wb').write(bytes(9 << 20))", {"tmp_mb": 8}, "tmp"),
    ],
)
def test_each_limit_has_its_own_reason_and_the_next_step_starts_clean(service, step, limits, reason, engine):
    data = service.step(step, limits=limits, engine=engine).data
    assert data["exit_code"] != 0 and data["limit_exceeded"] == reason
    after = service.step("raise SystemExit(3)", limits=limits, engine=engine).data
    assert after["exit_code"] == 3 and "limit_exceeded" not in after


@pytest.mark.parametrize(
    "fill",
    [
        "for n in range(256): open(str(n), 'wb').write(bytes(1 << 20)); time.sleep(0.001)",
        "x = os.open('x', os.O_CREAT | os.O_RDWR)\nfor n in range(256): os.posix_fallocate(x, n << 20, 1 << 20)",
    ],
)
def test_by_default_a_command_leaves_room_on_a_small_disk(cramped, fill):
    service, disk = cramped
    folder = service.workspace({"main.py": "import os, time\n" + fill})
    data = service.execute(folder).data
    assert (data["exit_code"], data["limit_exceeded"]) == (137, "write") and "of the disk" in data["stderr"]
    assert shutil.disk_usage(disk).free > 32 << 20
    assert service.shell("head -c 4M /dev/zero > x && echo 1 > result.json", user="other").output == 1
    shutil.rmtree(folder)


@pytest.mark.parametrize("engine", ["auto", "cold"])
def test_one_users_many_commands_leave_room_too(cramped, engine):
    service, disk = cramped
    folder = service.workspace({"main.py": "import os; open(os.urandom(8).hex(), 'wb').write(bytes(4 << 20))"})
    replies = [service.execute(folder, engine=engine).data for _ in range(50)]
    assert replies[25]["exit_code"] == 0 and replies[-1]["limit_exceeded"] == "write"
    assert "this user's commands took" in replies[-1]["stderr"] and shutil.disk_usage(disk).free > 12 << 20
    assert service.shell("head -c 4M /dev/zero > x && rm x && echo 1 > result.json", user="other").output == 1
    assert service.execute(folder, "rm ????????????????").data["exit_code"] == 0
    assert service.execute(folder, engine=engine).data["exit_code"] == 0
    shutil.rmtree(folder)


def test_a_disk_that_two_write_paths_reach_by_two_devices_is_charged_once(cramped):
    service, _ = cramped
    step = "import sys, time; open('x', 'wb').write(bytes(int(sys.argv[1]) << 20)); time.sleep(0.3)"
    folder, layers = service.workspace({"main.py": step}), service.workspace({"low/f": "", "up/f": "", "work/f": ""})
    options = f"lowerdir={layers}/low,upperdir={layers}/up,workdir={layers}/work"
    subprocess.run(["mount", "-t", "overlay", "overlay", "-o", options, layers / "low"], check=True)
    fields = {"guard": {"write_paths": [str(folder), f"{layers}/low"]}, "limits": {"write_mb": 32}}
    try:
        data = service.execute(folder, "python3 main.py 20", **fields).data
        assert data["exit_code"] == 0, data["stderr"]
        (folder / "x").unlink()
        assert "wrote over 32 MiB" in service.execute(folder, "python3 main.py 40", **fields).data["stderr"]
    finally:
        subprocess.run(["umount", "-l", layers / "low"], check=True)
        shutil.rmtree(folder)


@pytest.mark.parametrize("prefix", [[], restricted("container")], ids=["own cgroups", "container"])
def test_a_hungry_step_is_ended_before_the_kernel_has_to_choose_a_victim(prefix):
    require_root()
    # In many small processes, one after another, so that on a slow host too they leave the launcher its turns.
    hungry = """import os, time
full, tell = os.pipe()
for _ in range(40):
    if not os.fork(): x = b'm' * (40 << 20); os.write(tell, b'.'); time.sleep(99)
    os.read(full, 1)
    time.sleep(0.03)
os.wait()
"""
    with limited_cgroup(900 << 20) as joining, Service(prefix=[*joining, *prefix]) as service:
        folder = service.workspace()
        with ThreadPoolExecutor() as pool:
            modest = pool.submit(service.execute, folder, HOLD, user="modest")
            wait_until((folder / "up").exists)
            data = service.step(hungry).data
            (folder / "go").touch()
        assert (data["exit_code"], data["limit_exceeded"]) == (137, "memory") and "limit of 900" in data["stderr"]
        assert modest.result().data["exit_code"] == 0
        # The page cache is no reason to end one.
        assert service.shell("head -c 900M /dev/zero > x && rm x").data["exit_code"] == 0


def test_a_cpu_limit_throttles(service):
    step = """import time
start, used = time.monotonic(), time.process_time()
while time.process_time() < used + 0.3: pass
set_output(time.monotonic() - start)"""
    assert service.step(step, limits={"cpus": 0.2}).output > 1


def test_a_fork_bomb_is_contained_by_default(service):
    step = "import os, time\nfor _ in range(2000):\n    if not os.fork(): os.execv('/bin/sleep', ['sleep', '60'])"
    assert service.step(step).data["limit_exceeded"] == "processes"
    assert service.step("set_output(1)").output == 1


def test_a_log_flood_is_cut_to_both_ends(service):
    data = service.step("print('first', 'x' * 30_000_000, 'last'); set_output(1)").data
    assert data["stdout"].startswith("first x") and data["stdout"].endswith("x last\n")
    assert 8 << 20 < len(data["stdout"]) < (8 << 20) + 100
    assert (data["stdout_total_bytes"], data["output"], "stderr_total_bytes" in data) == (30_000_012, 1, False)


@pytest.fixture(scope="module")
def narrow():
    require_root()
    with Service("--max-concurrent", 1, "--max-queue", 3, "--max-memory", "96M", "--max-result", "1K") as started:
        yield started


def test_a_request_cannot_raise_the_servers_limits(narrow):
    assert narrow.step("x = b'm' * (200 << 20)", limits={"memory_mb": 10**12}).data["limit_exceeded"] == "memory"
    assert "2002 bytes, over the limit of 1024" in narrow.step("set_output('x' * 2000)").data["output_error"]


def test_users_take_turns_and_a_full_queue_refuses_only_its_user(narrow):
    folder = narrow.workspace()
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(narrow.execute, folder, HOLD + "; sleep 1.1", user="busy")]
        wait_until((folder / "up").exists)
        for waiting, user in enumerate(["busy", "busy", "busy", "calm", "calm"], 1):
            if waiting == 4:
                refused = narrow.execute(folder, "echo refused >> order", user="busy")
            replies.append(pool.submit(narrow.execute, folder, f"echo {user} >> order", user=user, timeout=1))
            wait_until(lambda waiting=waiting: metric(narrow, "slotrun_queued_commands") == waiting)
        (folder / "go").touch()
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1") and "--max-queue" in refused.json["error"]
    assert [reply.result().status for reply in replies] == [200] * 6
    assert (folder / "order").read_text().split() == ["busy", "calm", "busy", "calm", "busy"]


def test_one_users_hung_commands_leave_a_place_for_others():
    require_root()
    with Service("--max-concurrent", 8) as service, ThreadPoolExecutor(9) as pool:
        folder = service.workspace()
        hung = [pool.submit(service.execute, folder, HOLD, user="hung") for _ in range(9)]
        wait_until(lambda: metric(service, "slotrun_queued_commands") == 2)
        assert service.step("set_output(1)", user="other").output == 1
        (folder / "go").touch()
        assert [reply.result().status for reply in hung] == [200] * 9


def test_a_client_that_leaves_the_queue_never_runs(narrow):
    folder = narrow.workspace()
    with ThreadPoolExecutor() as pool:
        pool.submit(narrow.execute, folder, HOLD)
        wait_until((folder / "up").exists)
        connection = narrow.connect()
        body = json.dumps(narrow.request(folder, "touch ran"))
        connection.request("POST", "/api/execute", body, {"X-Workspace-Token": narrow.token})
        wait_until(lambda: metric(narrow, "slotrun_queued_commands") == 1)
        connection.close()
        wait_until(lambda: metric(narrow, "slotrun_queued_commands") == 0)
        (folder / "go").touch()
    assert narrow.execute(folder, "test -e ran").data["exit_code"] == 1


def test_each_command_is_counted_and_logged_once_with_no_secret(narrow):
    names = ['slotrun_commands_total{engine="warm",outcome="ok"}', 'slotrun_phase_seconds_count{phase="collect"}']
    before = [metric(narrow, name) for name in names]
    narrow.step("import os; print(os.environ['SECRET_K']); set_output('hush')", env={"SECRET_K": "hush"}, user="logged")
    assert [metric(narrow, name) for name in names] == [count + 1 for count in before]
    narrow.shell("echo hush; exit 4", user="logged")
    narrow.shell("echo hush", user="logged", working_directory="/hush")
    log = narrow.log.read_text()
    lines = [json.loads(line) for line in log.splitlines() if "logged" in line]
    assert [(line["outcome"], line.get("exit_code")) for line in lines] == [("ok", 0), ("failed", 4), ("refused", None)]
    assert "hush" not in log and narrow.token not in log


def test_a_step_sees_its_own_limits_and_no_other_commands(service):
    step = """import glob, os, subprocess
def first(*names): return next(open(n).read().split()[0] for name in names for n in glob.glob('/sys/fs/cgroup/' + name))
groups = [folder for folder, _, _ in os.walk('/sys/fs/cgroup') if folder.count('/') > 4]
lscpu = subprocess.run('lscpu', capture_output=True).returncode
memory = first('memory.max', 'memory/memory.limit_in_bytes')
set_output([memory, first('cpu.max', 'cpu/cpu.cfs_quota_us'), groups, lscpu])
"""
    assert service.step(step, limits={"memory_mb": 300, "cpus": 0.5}).output == [str(300 << 20), "50000", [], 0]
