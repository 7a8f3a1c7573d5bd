"""The walls and limits of an E2B sandbox, and what goes into one: artifacts, templates and code."""

import base64
import json
import os
import re
import subprocess

import pytest

from support import PYTHON, ROOT, slotrun, wait_until, write_files
from support.e2b import E2bService, cgroups_of, installed, processes_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with E2bService("--e2b-disk", "200M", "--e2b-memory", "256M", interpreter=True) as started:
        yield started
        assert "\tat " not in started.log.read_text()


@pytest.fixture
def sandbox(server):
    with server.client().Sandbox.create() as made:
        yield made


def test_links_never_reach_the_host(server, folder):
    e2b, secret = server.client(), folder / "secret"
    secret.write_text("the host's")
    secret.chmod(0o666)
    volume = e2b.Volume.create("links")
    with e2b.Sandbox.create(volume_mounts={"/mnt/v": volume}) as sandbox:
        targets = {
            "plain": secret,
            "climb": f"../../../../..{secret}",
            "init": f"/proc/1/root{secret}",
            "program": "/proc/self/exe",
        }
        for name, target in targets.items():
            sandbox.commands.run(f"ln -s {target} {name}; ln -s {target} /mnt/v/{name}")
            for user in ("user", "root"):
                with pytest.raises(e2b.SandboxException):
                    sandbox.files.read(f"/home/user/{name}", user=user)
                with pytest.raises(e2b.SandboxException):
                    sandbox.files.write(f"/home/user/{name}", "changed", user=user)
            with pytest.raises(e2b.NotFoundException):
                volume.read_file(name)
        # A link where a volume was mounted is followed at the next start, inside the sandbox.
        sandbox.commands.run(f"sudo sh -c 'mv /mnt /old; mkdir -p {folder}; ln -s {folder} /mnt'")
        sandbox.pause(keep_memory=False)
        assert sandbox.connect().files.exists(f"{folder}/v/plain")
    assert (secret.read_text(), os.listdir(folder)) == ("the host's", ["secret"])
    assert e2b.Volume.destroy(volume.volume_id)


def test_sandboxes_are_apart(server, sandbox):
    with server.client().Sandbox.create() as other:
        sandbox.commands.run("touch /tmp/mine; sudo rm /usr/bin/git; sleep 99 &")
        assert other.commands.run("ls /tmp; pgrep -x sleep; ls /usr/bin/git").stdout == "/usr/bin/git\n"
        first_ids = [int(one.commands.run("cat /proc/self/uid_map").stdout.split()[1]) for one in (sandbox, other)]
        assert min(first_ids) > 1 << 30 and abs(first_ids[0] - first_ids[1]) >= 65536
    for denied in ("mount -t tmpfs x /mnt", "mknod /tmp/disk b 7 0", "cat /proc/1/environ", "unshare -U true"):
        assert sandbox.commands.run(f"sudo {denied} 2>/dev/null || echo denied").stdout == "denied\n"
    assert str(server.root) not in sandbox.commands.run("cat /proc/1/cmdline /proc/mounts; env").stdout
    sandbox.commands.run("kill -9 1; kill -INT 1; kill 1", user="root")
    assert sandbox.is_running() and processes_of(sandbox.sandbox_id)
    sandbox.kill()
    assert cgroups_of(sandbox.sandbox_id) == server.loop_devices() == []


def test_limits_on_disk_and_processes(server, sandbox):
    with pytest.raises(server.client().NotEnoughSpaceException):
        sandbox.files.write("big", bytes(210 << 20), use_octet_stream=True)
    sandbox.files.remove("big")
    forks = "perl -e '$|=1; while (defined($p = fork)) { exec qw(sleep 99) unless $p } print qq(full); sleep 99'"
    crowd = sandbox.commands.run(forks, background=True)
    assert next(iter(crowd))[0] == "full"
    crowd.disconnect()  # left to the garbage collector, the stream may close under its pool's lock, and deadlock
    assert crowd.kill()
    wait_until(lambda: len(processes_of(sandbox.sandbox_id)) < 5)
    assert sandbox.commands.run("echo alive").stdout == "alive\n"


def test_artifacts_land_whole_or_not_at_all(server, sandbox, folder):
    write_files(folder, {"a.txt": "one", "sub/é b.sh": "echo two", "z/last": ""})
    (folder / "sub/é b.sh").chmod(0o755)
    assert slotrun("artifact", "put", folder, "--id", "kit", state=server.state).returncode == 0

    def place(**fields):
        return server.api("POST", f"/sandboxes/{sandbox.sandbox_id}/artifacts", {"id": "kit", **fields})

    sandbox.commands.run("mkdir -p busy/z/last; echo old > busy/a.txt")
    assert "is a directory" in place(destination_path="busy").json["message"]
    assert sandbox.commands.run("cd busy; find . | sort; cat a.txt").stdout == ".\n./a.txt\n./z\n./z/last\nold\n"
    assert (place(destination_path="x", version=2).status, place(destination_path="/etc/x").status) == (404, 403)
    assert place(destination_path="new/kit", version=1).json["paths"][0] == "/home/user/new/kit/a.txt"
    assert (
        sandbox.commands.run("cd new/kit; ls -A; cat a.txt; sub/*; stat -c %U sub").stdout
        == "a.txt\nsub\nz\nonetwo\nuser\n"
    )


def test_an_operators_templates(server, sandbox, folder):
    def template(*arguments):
        return slotrun("template", *arguments, state=server.state)

    sandbox.files.write("marker", "from a sandbox")
    assert template("create", "tools", "--from-sandbox", sandbox.sandbox_id).returncode == 0
    assert "bin/bash" in template("create", "tiny", "--from-dir", folder).stderr
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/bash"], text=True))
    subprocess.run(["cp", "--parents", "--dereference", "/bin/bash", *libraries, folder], check=True)
    write_files(folder, {"etc/passwd": "user:x:1000:1000::/tmp:/bin/bash\n", "tmp/marker": "from a folder"})
    assert template("create", "tiny", "--from-dir", folder).returncode == 0
    assert template("list").stdout.split() == ["base", "code-interpreter-v1", "tiny", "tools"]
    for name, text in (("tools", "from a sandbox"), ("tiny", "from a folder")):
        with server.client().Sandbox.create(name) as made:
            assert made.commands.run('echo -n "$(<marker)"').stdout == text
            assert "in use" in template("delete", name).stderr
        assert template("delete", name).returncode == 0
    assert [template(*wrong).returncode for wrong in (("delete", "base"), ("delete", "tiny"), ("delete", "../x"))] == [
        2,
        2,
        2,
    ]
    assert len(server.stored("layers")) == 2


def test_charts(server):
    cells = {
        "p.scatter([1], [2]); p.xlabel('Time (s)')": {"type": "scatter", "x_unit": "s"},
        "p.pie([1, 3], labels='ab')": {
            "type": "pie",
            "elements": [{"label": "a", "angle": 90, "radius": 1}, {"label": "b", "angle": 270, "radius": 1}],
        },
        "p.barh(['a'], [2], label='g')": {"type": "bar", "elements": [{"label": "a", "group": "g", "value": 2}]},
        "p.boxplot([1, 2, 3, 4, 50])": {
            "elements": [
                {
                    "label": "1",
                    "min": 1,
                    "first_quartile": 2,
                    "median": 3,
                    "third_quartile": 4,
                    "max": 4,
                    "outliers": [50],
                }
            ]
        },
        "p.plot([datetime.date(2030, 1, 2)], [1])": {
            "x_scale": "datetime",
            "elements": [{"label": "Line 0", "points": [["2030-01-02T00:00:00+00:00", 1]]}],
        },
        "p.subplots(2); p.suptitle('Both')": {"type": "superchart", "title": "Both"},
    }
    with server.client().Sandbox.create("code-interpreter-v1") as sandbox:
        for cell, expected in cells.items():
            code = {"code": f"import datetime, matplotlib.pyplot as p\n{cell};"}
            reply = server.envd(sandbox, "POST", "/execute", code, {"E2b-Sandbox-Port": "49999"})
            (result,) = [
                event for event in map(json.loads, reply.raw.splitlines()) if event["type"] in ("result", "error")
            ]
            assert (
                base64.b64decode(result["png"]).startswith(b"\x89PNG") and result["chart"] | expected == result["chart"]
            )


def test_the_example(server, tmp_path):
    env = {**server.client_env, "PYTHONPATH": str(installed("second") / "python")}
    printed = subprocess.check_output(
        [PYTHON, "-B", ROOT / "examples/e2b-analysis/analyse.py"], env=env, cwd=tmp_path, text=True
    )
    assert "Best region: North" in printed and (tmp_path / "revenue.png").read_bytes().startswith(b"\x89PNG")
