"""What programs do with E2B's Python clients. drive.py runs each scenario with the async ones, and with the sync ones
after taking `async`, `await` and `Async` out of this file. `made` kills its sandbox when the scenario ends.
"""

import base64
import io
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

import e2b
import httpx
from drive import API, ASYNC, CA_CONTEXT, later, made, raises, resolvable, sleep, until
from e2b import AsyncSandbox, AsyncTemplate, AsyncVolume, FileType, PtySize, SandboxQuery, SandboxState
from e2b_code_interpreter import AsyncSandbox as Interpreter

SERVER = "python3 -u -m http.server 8000"


async def out(sandbox, command, **options):
    return (await sandbox.commands.run(command, **options)).stdout


async def http(method, url, **options):
    async with httpx.AsyncClient(verify=CA_CONTEXT, trust_env=False, timeout=60) as client:
        return await client.request(method, url, **options)


async def port(sandbox, path="/", **headers):
    return await http("GET", API + path, headers={"Host": sandbox.get_host(8000), **headers})


async def serve(sandbox):
    server = await sandbox.commands.run(SERVER, background=True, timeout=0)
    await out(sandbox, "until curl -so /dev/null localhost:8000; do sleep .05; done")
    return server


async def state(sandbox):
    return (await sandbox.get_info()).state.value


async def test_lifecycle():
    sandbox = made(await AsyncSandbox.create(timeout=200, metadata={"job": "é 1"}, envs={"COLOUR": "red"}))
    info = await AsyncSandbox.get_info(sandbox.sandbox_id)
    assert (info.template_id, info.metadata, info.state.value) == ("base", {"job": "é 1"}, "running")
    assert info.end_at - info.started_at == timedelta(seconds=200)
    again = await AsyncSandbox.connect(sandbox.sandbox_id, timeout=5)
    assert (await again.get_info()).end_at == info.end_at
    assert await out(again, "echo $COLOUR") == "red\n"
    await sandbox.set_timeout(900)
    assert (await sandbox.get_info()).end_at > info.end_at
    assert await sandbox.is_running()
    assert await sandbox.kill()
    assert not await sandbox.is_running()
    assert not await AsyncSandbox.kill(sandbox.sandbox_id)
    with raises(e2b.SandboxNotFoundException):
        await AsyncSandbox.connect(sandbox.sandbox_id)
    with raises(e2b.TimeoutException, "was not found"):
        await sandbox.commands.run("true")
    with raises(e2b.TimeoutException, "was not found"):
        await sandbox.files.read("x")
    with raises(e2b.AuthenticationException):
        await AsyncSandbox.create(api_key="e2b_" + "0" * 40)


async def test_expiry():
    sandbox = made(await AsyncSandbox.create())
    await sandbox.set_timeout(1)
    await until(sandbox.is_running, lambda running: not running)
    with raises(e2b.SandboxNotFoundException):
        await sandbox.get_info()


async def test_listing():
    tag = {"a b": f"c d&e=+%{secrets.token_hex(4)}é"}
    ids = [made(await AsyncSandbox.create(metadata=tag | {"n": str(n)})).sandbox_id for n in range(3)]
    pages = AsyncSandbox.list(SandboxQuery(metadata=tag), limit=2)
    assert [one.sandbox_id for one in await pages.next_items()] == ids[:0:-1] and pages.has_next
    assert [one.sandbox_id for one in await pages.next_items()] == ids[:1] and not pages.has_next
    await AsyncSandbox.pause(ids[1])
    for query in (SandboxQuery(tag | {"n": "1"}), SandboxQuery(tag, [SandboxState.PAUSED])):
        assert [one.sandbox_id for one in await AsyncSandbox.list(query).next_items()] == [ids[1]]


async def test_metrics():
    sandbox = made(await AsyncSandbox.create())
    await out(sandbox, "head -c 20M /dev/zero > filler; sync filler")
    last = (await sandbox.get_metrics())[-1]
    assert (last.cpu_count, last.mem_total) == (2, 512 << 20)
    assert 20 << 20 <= last.disk_used < last.disk_total and 0 < last.mem_used < last.mem_total
    assert await sandbox.get_metrics(end=datetime.now(UTC) - timedelta(hours=1)) == []


async def test_what_programs_assume():
    sandbox = made(await AsyncSandbox.create(envs={"A": "1", "B": "1"}))
    script = (
        "id -un; id -gn; pwd; sudo whoami; touch /top f; stat -c %a f; python -V >/dev/null; git version >/dev/null"
    )
    assert await out(sandbox, "set -e; " + script) == "user\nuser\n/home/user\nroot\n644\n"
    assert await out(sandbox, "echo $HOME $PWD $A$B", user="root", cwd="/tmp", envs={"B": "2"}) == "/root /tmp 12\n"
    step = """python3 -c 'from agentworks_output import set_output; set_output({"ok": 1})'; cat /tmp/result.json"""
    assert '"ok"' in await out(sandbox, step, envs={"STEP_OUTPUT_DIR": "/tmp"})
    await out(sandbox, "sudo python3 -c 'import agentworks_output'")


async def test_commands():
    sandbox = made(await AsyncSandbox.create())
    heard = []
    result = await sandbox.commands.run("echo é; echo bad >/dev/stderr", on_stdout=heard.append, on_stderr=heard.append)
    assert (result.stdout, result.stderr, result.exit_code, sorted(heard)) == ("é\n", "bad\n", 0, ["bad\n", "é\n"])
    assert await out(sandbox, "seq 200000") == "".join(f"{n}\n" for n in range(1, 200001))
    with raises(e2b.CommandExitException, "code 3"):
        await sandbox.commands.run("exit 3")
    with raises(e2b.InvalidArgumentException, "/nowhere"):
        await sandbox.commands.run("true", cwd="/nowhere")
    with raises(e2b.AuthenticationException, "nobody-here"):
        await sandbox.commands.run("true", user="nobody-here")


async def test_stdin_and_reconnecting():
    sandbox = made(await AsyncSandbox.create())
    first = await sandbox.commands.run("tac", background=True, stdin=True)
    await first.send_stdin("one\n")
    await first.disconnect()
    assert [(one.pid, one.args[-1]) for one in await sandbox.commands.list()] == [(first.pid, "tac")]
    second = await sandbox.commands.connect(first.pid)
    await sandbox.commands.send_stdin(first.pid, "two\n")
    await second.close_stdin()
    assert (await second.wait()).stdout == "two\none\n"
    with raises(e2b.NotFoundException):
        await sandbox.commands.connect(first.pid)


async def test_a_timeout_kills_the_command():
    sandbox = made(await AsyncSandbox.create())
    with raises(e2b.TimeoutException):
        await sandbox.commands.run("sleep 3; touch late", timeout=0.5)
    await sleep(3)
    assert not await sandbox.files.exists("late")


async def test_a_kill_takes_the_children():
    sandbox = made(await AsyncSandbox.create())
    command = await sandbox.commands.run("sleep 777 & sleep 778 & wait", background=True)
    await out(sandbox, "until [ $(pgrep -cx sleep) = 2 ]; do :; done")
    assert await command.kill()
    await out(sandbox, "while pgrep -x sleep; do :; done", timeout=20)
    await until(sandbox.commands.list, lambda running: not running)
    assert not await sandbox.commands.kill(command.pid)


async def test_a_lack_of_memory_ends_one_command():
    sandbox = made(await AsyncSandbox.create())
    with raises(e2b.CommandExitException):
        await sandbox.commands.run("tail /dev/zero")
    assert await out(sandbox, "echo alive") == "alive\n"


async def test_terminal():
    sandbox = made(await AsyncSandbox.create())
    shown = []
    listening = {"on_data": shown.append} if ASYNC else {}
    first = await sandbox.pty.create(PtySize(rows=24, cols=80), **listening)
    await first.disconnect()
    terminal = await sandbox.pty.connect(first.pid, **listening)
    await sandbox.pty.resize(terminal.pid, PtySize(rows=31, cols=101))
    await sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    await terminal.wait(**({} if ASYNC else {"on_pty": shown.append}))
    assert b"31 101" in b"".join(shown)
    assert await sandbox.pty.kill((await sandbox.pty.create(PtySize(24, 80), **listening)).pid)


async def test_files():
    sandbox = made(await AsyncSandbox.create())
    files = sandbox.files
    assert (await files.write("p/q/a", "héllo", metadata={"kind": "note"})).path == "/home/user/p/q/a"
    info = await files.get_info("p/q/a")
    assert (info.type, info.size, info.mode, info.owner, info.group) == (FileType.FILE, 6, 0o644, "user", "user")
    assert info.metadata == {"kind": "note"} and abs(datetime.now(UTC) - info.modified_time) < timedelta(minutes=5)
    await out(sandbox, "mv p/q/a p/b")
    assert await files.make_dir("p/new/deep") and not await files.make_dir("p/new/deep")
    assert (await files.rename("p/b", "p/new/c")).name == "c"
    assert [one.name for one in await files.list("p", depth=2)] == ["new", "c", "deep", "q"]
    assert await files.read("/home/user/p/new/c") == "héllo"
    await files.remove("p")
    assert not await files.exists("p")
    with raises(e2b.FileNotFoundException):
        await files.read("p")
    with raises(e2b.InvalidArgumentException, "directory"):
        await files.read("/tmp")
    with raises(e2b.SandboxException, "Permission denied"):
        await files.read("/etc/shadow")
    await files.write("/etc/motd", "hi", user="root")
    assert (await files.get_info("/etc/motd")).owner == "root"


async def test_transfers():
    sandbox = made(await AsyncSandbox.create())
    content = secrets.token_bytes(3_000_000)
    names = ['odd "na\\me" é;.txt', "sub dir/empty"]
    await sandbox.files.write_files([{"path": names[0], "data": content}, {"path": names[1], "data": ""}])
    assert [await sandbox.files.read(name, format="bytes") for name in names] == [content, b""]
    await sandbox.files.write("packed", io.BytesIO(content), gzip=True)
    assert await sandbox.files.read("packed", format="bytes", gzip=True) == content
    assert b"".join([chunk async for chunk in await sandbox.files.read("packed", format="stream")]) == content
    with raises(e2b.NotEnoughSpaceException):
        await sandbox.files.write("/dev/too-large", content, user="root")


async def test_signed_urls():
    sandbox = made(await AsyncSandbox.create())
    upload = await later(sandbox.upload_url("a b.txt", use_signature_expiration=600))
    assert (await http("POST", upload, files={"file": b"0123456789"})).status_code == 200
    download = await later(sandbox.download_url("a b.txt"))
    part = await http("GET", download, headers={"Range": "bytes=2-4"})
    assert (part.status_code, part.text, part.headers["Content-Range"]) == (206, "234", "bytes 2-4/10")
    assert (await http("POST", download, files={"file": b"x"})).status_code == 401
    assert (await http("GET", download.replace("b.txt", "c.txt"))).status_code == 401
    expired = await http("GET", await later(sandbox.download_url("a b.txt", use_signature_expiration=-10)))
    assert (expired.status_code, expired.json()["message"]) == (401, "signature is already expired")
    await sandbox.kill()
    assert (await http("GET", download)).status_code == 401


async def test_watching():
    sandbox = made(await AsyncSandbox.create())
    await sandbox.files.make_dir("w/old")
    events = []
    listening = {"on_event": events.append} if ASYNC else {}
    watch = await sandbox.files.watch_dir("w", recursive=True, include_entry=True, **listening)

    async def seen():
        events.extend([] if ASYNC else watch.get_new_events())
        return {(event.type.value, event.name) for event in events}

    await out(sandbox, "mkdir -p w/new/deep; echo 1 > w/old/f; chmod 600 w/old/f; mv w/old/f w/g; rm w/g")
    wanted = {("create", "new/deep"), ("write", "old/f"), ("chmod", "old/f"), ("rename", "old/f"), ("remove", "g")}
    await until(seen, wanted.issubset)
    assert events[0].entry.path == "/home/user/w/new"
    await watch.stop()
    with raises(e2b.FileNotFoundException):
        await sandbox.files.watch_dir("missing", **listening)


async def test_ports():
    public = made(await AsyncSandbox.create())
    private = made(await AsyncSandbox.create(network={"allow_public_traffic": False}))
    assert (await port(public)).status_code == 502
    for sandbox in (public, private):
        await sandbox.files.write("who", sandbox.sandbox_id)
        await serve(sandbox)
    assert (await port(public, "/who")).text == public.sandbox_id
    assert (await http("GET", f"https://{resolvable(public, 8000)}/who")).text == public.sandbox_id
    assert (await port(private, "/who")).status_code == 403
    token = {"E2B-Traffic-Access-Token": private.traffic_access_token}
    assert (await port(private, "/who", **token)).text == private.sandbox_id
    await public.kill()
    gone = {"code": 502, "sandboxId": public.sandbox_id, "message": "The sandbox was not found"}
    assert (await port(public)).json() == gone


async def test_network_settings():
    sandbox = made(await AsyncSandbox.create(allow_internet_access=False))
    assert await out(sandbox, "ls /sys/class/net | grep -c tap || true") == "0\n"
    await sandbox.update_network({"deny_out": ["198.51.100.0/24"]})
    assert (await sandbox.get_info()).network["deny_out"] == ["198.51.100.0/24"]
    assert await out(sandbox, "ls /sys/class/net | grep -c tap") == "1\n"


async def test_git():
    sandbox = made(await AsyncSandbox.create())
    git, a, b, hub = sandbox.git, "/home/user/a", "/home/user/b", "/home/user/hub"
    await git.configure_user("Test", "test@example.com")
    await git.set_config("pull.rebase", "true")
    assert await git.get_config("pull.rebase") == "true"
    await git.init(hub, bare=True, initial_branch="main")
    await git.init(a, initial_branch="main")
    await git.remote_add(a, "origin", hub)
    assert await git.remote_get(a, "origin") == hub
    for content in ("one", "two"):
        await sandbox.files.write(a + "/f", content)
        await git.add(a)
        await git.commit(a, content)
        await git.push(a, remote="origin", branch="main")
        await (git.clone(hub, b) if content == "one" else git.pull(b))
        assert await sandbox.files.read(b + "/f") == content
    await git.create_branch(a, "side")
    await git.checkout_branch(a, "main")
    await git.delete_branch(a, "side")
    assert (await git.branches(a)).branches == ["main"]
    await git.reset(a, mode="mixed", target="HEAD~")
    assert not (await git.status(a)).is_clean
    await git.restore(a, ["f"])
    assert await sandbox.files.read(a + "/f") == "one"
    await git.dangerously_authenticate("name", "word", host="git.invalid")
    assert "name:word@git.invalid" in await sandbox.files.read(".git-credentials")


async def test_what_is_unsupported_is_refused_by_name():
    with raises(e2b.SandboxException, "option mcp"):
        await AsyncSandbox.create(mcp={"duckduckgo": {}})
    with raises(e2b.SandboxException, "IPv6"):
        await AsyncSandbox.create(network={"allow_out": ["2001:db8::/32"], "deny_out": [e2b.ALL_TRAFFIC]})
    with raises(e2b.SandboxException, "no-such-template"):
        await AsyncSandbox.create("no-such-template")
    with raises(e2b.BuildException, "'aws'"):
        await AsyncTemplate.build(AsyncTemplate().from_aws_registry("a", "id", "key", "region"), "mine")


async def test_templates():
    name, logs = "t" + secrets.token_hex(4), []
    Path(name).mkdir()
    Path(name, "note").write_text(name)
    template = AsyncTemplate(name).from_base_image().set_envs({"WORD": "built"}).copy("note", "/srv/")
    started = template.set_start_cmd("echo $WORD $(cat /srv/note) > up", e2b.wait_for_file("up"))
    info = await AsyncTemplate.build(started, name, tags=["default", "v1"], on_build_logs=logs.append)
    assert any(entry.message.startswith("[builder 2/2] COPY note /srv/") for entry in logs)
    assert await out(made(await AsyncSandbox.create(f"{name}:v1")), "cat up") == f"built {name}\n"
    assert (await AsyncTemplate.assign_tags(f"{name}:v1", "v2")).build_id == info.build_id
    await AsyncTemplate.remove_tags(name, "v1")
    assert sorted(one.tag for one in await AsyncTemplate.get_tags(info.template_id)) == ["default", "v2"]
    assert await AsyncTemplate.alias_exists(name) and not await AsyncTemplate.exists(f"{name}:v1")
    with raises(e2b.TemplateException, "v1"):
        await AsyncTemplate.assign_tags(f"{name}:v1", "v3")
    failing = await AsyncTemplate.build_in_background(AsyncTemplate().from_template("nothing"), name)
    await until(lambda: AsyncTemplate.get_build_status(failing), lambda found: found.reason)
    if hasattr(AsyncTemplate, "list_builds"):
        assert (await AsyncTemplate.get_info(name)).default_build.build_id == info.build_id
        assert [one.status.value for one in await AsyncTemplate.list_builds(name).next_items()] == ["error", "ready"]
        assert [name] in [one.names for one in await AsyncTemplate.list().next_items()]
        assert await AsyncTemplate.delete(name) and not await AsyncTemplate.delete(name)


async def test_pause_keeps_processes():
    sandbox = made(await AsyncSandbox.create())
    server = await serve(sandbox)
    for n in range(3):
        await sandbox.files.write(f"round{n}", str(n))
        assert await (sandbox.pause() if n else sandbox.beta_pause())
        assert not await sandbox.pause()
        assert await state(sandbox) == "paused" and not await sandbox.is_running()
        assert (await port(sandbox)).status_code == 502
        await sandbox.connect()
    assert [(await port(sandbox, f"/round{n}")).text for n in range(3)] == ["0", "1", "2"]
    assert [one.pid for one in await sandbox.commands.list()] == [server.pid]
    assert await sandbox.commands.kill(server.pid)


async def test_pause_with_files_only():
    sandbox = made(await AsyncSandbox.create(envs={"KEPT": "yes"}))
    await sandbox.commands.run("sleep 999", background=True)
    boot = await out(sandbox, "echo kept > f; cat /proc/sys/kernel/random/boot_id")
    await sandbox.pause(keep_memory=False)
    await sandbox.connect()
    assert await sandbox.commands.list() == []
    assert await out(sandbox, "cat f; stat -c %U f; echo $KEPT") == "kept\nuser\nyes\n"
    assert await out(sandbox, "cat /proc/sys/kernel/random/boot_id") != boot


async def test_auto_pause_and_resume():
    sandbox = made(await AsyncSandbox.create(timeout=1, lifecycle={"on_timeout": "pause"}))
    await until(lambda: state(sandbox), "paused".__eq__)
    await sandbox.connect(timeout=1)
    await until(lambda: state(sandbox), "paused".__eq__)
    waking = made(await AsyncSandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True}))
    await serve(waking)
    await waking.set_timeout(0)
    await until(lambda: state(waking), "paused".__eq__)
    assert (await port(waking)).status_code == 200 and await state(waking) == "running"
    await waking.pause()
    assert await out(waking, "echo awake") == "awake\n"


async def test_snapshots():
    source = made(await AsyncSandbox.create())
    await out(source, "mkdir d; echo 1 > d/f; chmod 754 d/f; sudo chown 7:8 d/f; sudo rm /etc/issue")
    running = await source.commands.run("sleep 999", background=True)
    first = await source.create_snapshot()
    await out(source, "touch after")
    assert [one.pid for one in await source.commands.list()] == [running.pid]
    assert [one.snapshot_id for one in await source.list_snapshots().next_items()] == [first.snapshot_id]
    await source.kill()
    copy = made(await AsyncSandbox.create(first.snapshot_id))
    assert await out(copy, "ls; stat -c '%a %u:%g' d/f; cat d/f; test ! -e /etc/issue") == "d\n754 7:8\n1\n"
    await copy.files.rename("d", "moved")
    second = await copy.create_snapshot(name="n" + secrets.token_hex(4))
    with raises(e2b.SandboxException, "in use"):
        await AsyncSandbox.delete_snapshot(first.snapshot_id)
    await copy.kill()
    assert await AsyncSandbox.delete_snapshot(first.snapshot_id)
    assert not await AsyncSandbox.delete_snapshot(first.snapshot_id)
    last = made(await AsyncSandbox.create(second.names[0]))
    assert await out(last, "ls; cat moved/f") == "moved\n1\n"
    await last.kill()
    assert await AsyncSandbox.delete_snapshot(second.snapshot_id)


async def test_volumes():
    volume = await AsyncVolume.create("v" + secrets.token_hex(4))
    assert volume.volume_id in [one.volume_id for one in await AsyncVolume.list()]
    await volume.make_dir("/in/deep", force=True)
    await volume.write_file("/in/a.txt", "from outside")
    one = made(await AsyncSandbox.create(volume_mounts={"/mnt/data": volume}))
    two = made(await AsyncSandbox.create(volume_mounts={"/home/user/shared": volume.name}))
    await out(one, "echo ' and inside' >> /mnt/data/in/a.txt; sudo touch /mnt/data/roots")
    await two.pause(keep_memory=False)
    await two.connect()
    assert (
        await out(two, "cd shared; cat in/a.txt; stat -c %U in/a.txt roots") == "from outside and inside\nuser\nroot\n"
    )
    again = await AsyncVolume.connect(volume.volume_id)
    assert await again.read_file("/in/a.txt") == "from outside and inside\n"
    assert [entry.name for entry in await again.list("/in")] == ["a.txt", "deep"]
    await again.update_metadata("/roots", uid=1000, mode=0o600)
    assert (await again.get_info("/roots")).mode == 0o600
    assert await out(one, "stat -c %U /mnt/data/roots") == "user\n"
    await again.remove("/in")
    assert not await again.exists("/in")
    with raises(e2b.VolumeException, "in use"):
        await AsyncVolume.destroy(volume.volume_id)
    await one.kill()
    await two.kill()
    assert await AsyncVolume.destroy(volume.volume_id) and not await AsyncVolume.destroy(volume.volume_id)


async def interpreter(**options):
    sandbox = made(await Interpreter.create(**options))
    resolvable(sandbox, 49999)
    return sandbox


async def test_code_and_its_results():
    sandbox = await interpreter(envs={"A": "1"})
    heard = []
    first = await sandbox.run_code(
        "import os, sys\nx = 20\nprint('a\u2028b')\nprint('e', file=sys.stderr)", on_stdout=heard.append
    )
    assert (first.logs.stdout, first.logs.stderr, first.execution_count) == (["a\u2028b\n"], ["e\n"], 1)
    assert heard[0].line == "a\u2028b\n" and heard[0].timestamp > 0
    assert (await sandbox.run_code("x + int(os.environ['A'] + os.environ['B'])", envs={"B": "2"})).text == "32"
    assert (await sandbox.run_code("{'b': os.getenv('B')}")).results[0].json == {"b": None}
    error = (await sandbox.run_code("def f(): 1 / 0\nf()")).error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero") and "def f()" in error.traceback
    table = (
        await sandbox.run_code("import pandas\nt = pandas.DataFrame({'n': ['a', 'b'], 'v': [1, None]})\nt")
    ).results[0]
    assert table.data == {"n": ["a", "b"], "v": [1, None]} and "<table" in table.html
    drawn = await sandbox.run_code("import matplotlib.pyplot as p\np.bar(['a', 'b'], [3, 4]); p.title('T'); p.show()")
    chart = drawn.results[0].chart
    assert base64.b64decode(drawn.results[0].png).startswith(b"\x89PNG")
    assert (chart.title, [(bar.label, bar.value) for bar in chart.elements]) == ("T", [("a", 3), ("b", 4)])
    await sandbox.pause()
    await sandbox.connect()
    assert (await sandbox.run_code("x")).text == "20"


async def test_code_contexts():
    sandbox = await interpreter()
    context = await sandbox.create_code_context(cwd="/tmp", language="javascript")
    assert (await sandbox.run_code("const n = await 20; process.cwd()", context=context)).text == "/tmp"
    assert (await sandbox.run_code("console.log(n); ({n})", context=context)).results[0].json == {"n": 20}
    assert context.id in [one.id for one in await sandbox.list_code_contexts()]
    await sandbox.restart_code_context(context)
    assert (await sandbox.run_code("n", context=context)).error.name == "ReferenceError"
    await sandbox.remove_code_context(context)
    with raises(e2b.NotFoundException):
        await sandbox.run_code("1", context=context)
    await sandbox.run_code("declare word=kept; cd /etc", language="bash")
    shell = await sandbox.run_code("echo $word $PWD; false", language="bash")
    assert (shell.logs.stdout, shell.error.value) == (["kept /etc\n"], "1")
    with raises(e2b.SandboxException, "'cobol' is not supported"):
        await sandbox.run_code("1", language="cobol")


async def test_a_bad_cell_fails_alone():
    sandbox = await interpreter()
    await sandbox.run_code("x = 1")
    with raises(e2b.TimeoutException):
        await sandbox.run_code("while True: pass", timeout=1)
    assert (await sandbox.run_code("raise SystemExit")).error.name == "SystemExit"
    assert (await sandbox.run_code("x")).text == "1"
    ended = (await sandbox.run_code("import os; os._exit(7)")).error
    assert ended.name == "ContextRestarted" and "code 7" in ended.value
    assert "memory" in (await sandbox.run_code("x = b'x' * (1 << 30)")).error.value
    assert (await sandbox.run_code("'x' in dir()")).text == "False"
