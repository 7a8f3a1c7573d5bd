"""Template builds, through the pinned Python client. The scenarios of test_clients.py build with each of the others."""

import secrets
import tarfile
from urllib.parse import urlsplit

import pytest

from support import slotrun, wait_until, write_files
from support.e2b import E2bService, cgroups_of
from support.e2b_registry import LOGIN, Registry, archive, link, small_system

pytestmark = pytest.mark.slow
STAMP = "cat /proc/sys/kernel/random/uuid >"


@pytest.fixture(scope="module")
def registry():
    with Registry().running() as started:
        yield started


@pytest.fixture(scope="module")
def shared_server(registry):
    with E2bService("--e2b-disk", "200M", "--e2b-memory", "512M", "--allow-host", registry.address) as started:
        yield started
        assert "\tat " not in started.log.read_text()


@pytest.fixture
def server(shared_server):
    """Deleting a test's templates must free all that they took."""
    yield shared_server
    shared_server.kill_sandboxes()
    for template in shared_server.api("GET", "/v2/templates").json:
        assert shared_server.api("DELETE", f"/templates/{template['templateID']}").status == 204
    wait_until(lambda: built(shared_server) == [], "the builds' images and layers to go")


@pytest.fixture
def e2b(server):
    return server.client()


def built(server):
    return [name for name in server.stored("images") + server.stored("layers") if name.startswith(("built", "files-"))]


def build(e2b, template, name="mine", **options):
    """Returns the log."""
    lines = []
    e2b.Template.build(template, name, on_build_logs=lambda entry: lines.append(entry.message), **options)
    return lines


def words(e2b, template, command, **options):
    with e2b.Sandbox.create(template, allow_internet_access=False, **options) as sandbox:
        return sandbox.commands.run(command).stdout.split()


def start(server, name, steps, headers=None, **body):
    """Starts a build without a client. Returns the path of its status."""
    made = server.api("POST", "/v3/templates", {"name": name}, headers).json
    path = f"/templates/{made['templateID']}/builds/{made['buildID']}"
    reply = server.api("POST", "/v2" + path, {"fromTemplate": "base", "steps": steps, **body}, headers)
    assert reply.status == 202, reply.json
    return path + "/status"


def outcome(server, status, headers=None):
    wait_until(lambda: server.api("GET", status, None, headers).json["status"] != "building", "the build's end")
    return server.api("GET", status, None, headers).json


def upload(server, name, content):
    """Returns the hash that a COPY step names it by."""
    files_hash = secrets.token_hex(32)
    template = server.api("POST", "/v3/templates", {"name": name}).json["templateID"]
    url = urlsplit(server.api("GET", f"/templates/{template}/files/{files_hash}").json["url"])
    assert server.api("PUT", f"{url.path}?{url.query}", content, {"X-API-KEY": None}).status == 200
    return files_hash


def test_copy_places_files_as_docker_would(e2b, folder):
    write_files(folder, {"site/deep/a": "a", "site/.hidden": "h", "more/deep/b": "b", "x.txt": "x", "lib/new": "n"})
    (folder / "site/link").symlink_to("deep/a")
    template = (
        e2b.Template(folder)
        .from_base_image()
        .copy("site", "www")
        .copy("more/*", "www", user="root")
        .copy("x.txt", "/opt/new/", user="root:user", mode=0o750)
        .copy("x.txt", "www/renamed")
        .copy(".", "/")
    )
    build(e2b, template)
    seen = words(
        e2b, "mine", "stat -c %n:%U:%G:%a www/{deep,deep/b,.hidden,renamed} /opt/new/x.txt /{x.txt,usr/lib/new}"
    )
    assert seen == [
        *("www/deep:user:user:755", "www/deep/b:root:root:644", "www/.hidden:user:user:644"),
        *("www/renamed:user:user:644", "/opt/new/x.txt:root:user:750", "/x.txt:user:user:644"),
        "/usr/lib/new:user:user:644",
    ]
    assert words(e2b, "mine", "readlink www/link /lib; ls -A / | grep -c slotrun; true") == ["deep/a", "usr/lib", "0"]


def test_users_folders_and_variables(e2b):
    odd = 'a "b" `c` $(d) \\e \\$f\nline'
    template = (
        e2b.Template()
        .from_template("base")
        .set_envs({"FIRST": "1", "PATH": "/opt/bin:$PATH", "ODD": odd})
        .set_envs({"SECOND": "${FIRST}-$HOME"})
        .set_user("app")
        .set_workdir("/srv/a")
        .set_workdir("../b/c")
        .run_cmd('echo $FIRST $SECOND ${PATH%%:*} $(id -un) > seen; printf %s "$ODD" > odd')
        .run_cmd("id -un >> seen; rm /usr/bin/wget", user="root")
    )
    build(e2b, template)
    with e2b.Sandbox.create("mine") as sandbox:
        command = (
            "cat seen; id -un; pwd; echo ${FIRST-unset}; stat -c %U:%a /srv /srv/b /code; sudo -n true || which wget"
        )
        assert sandbox.commands.run(command + "; true").stdout.split() == [
            *("1", "-/root", "/opt/bin", "app", "root", "app", "/srv/b/c", "unset"),
            *("root:755", "app:755", "root:777"),
        ]
        assert sandbox.files.read("/srv/b/c/odd") == odd.replace("\\$", "$")
        assert sandbox.files.write("own", "").path == "/home/app/own"
    build(e2b, e2b.Template().from_template("mine").run_cmd("echo $FIRST > child"), "child")
    assert words(e2b, "child", "cat /srv/b/c/child") == ["1"]


def test_the_cache_follows_steps_files_and_owners(server, e2b, folder):
    def stamps(name, middle=lambda template: template, **options):
        first = e2b.Template(folder).from_template("base").run_cmd(STAMP + "early")
        log = build(e2b, middle(first).copy("note", "note").run_cmd(STAMP + "late"), name, **options)
        return words(e2b, name, "cat early late"), sum(line.startswith("CACHED [builder ") for line in log)

    write_files(folder, {"note": "1"})
    first, hits = stamps("one")
    assert hits == 0 and stamps("two") == (first, 3)
    write_files(folder, {"note": "2"})
    changed, hits = stamps("two")
    assert (changed[0], hits) == (first[0], 1) and changed[1] != first[1]
    forced, hits = stamps("two", lambda template: template.skip_cache())
    assert (forced[0], hits) == (first[0], 1) and forced[1] != changed[1]
    anew, hits = stamps("two", skip_cache=True)
    assert hits == 0 and anew[0] != first[0] and words(e2b, "one", "cat early late") == first

    other = {"X-API-KEY": slotrun("e2b-key", "create", "other", state=server.state).stdout.strip()}
    assert server.api("GET", "/templates/aliases/one", None, other).status == 404
    assert server.api("POST", "/sandboxes", {"templateID": "one"}, other).status == 404
    assert server.api("DELETE", "/templates/one", None, other).status == 404
    status = start(server, "one", [{"type": "RUN", "args": [STAMP + "early"]}], other)
    theirs = outcome(server, status, other)
    assert theirs["status"] == "ready" and "CACHED" not in str(theirs) and server.api("GET", status).status == 404
    assert server.api("DELETE", "/templates/one", None, other).status == 204


def test_the_start_command_runs_in_each_sandbox_and_after_its_processes_are_lost(e2b):
    command = 'echo "$WORD-${OWN-unset}" >> starts; sleep 0.2; exec socat TCP-LISTEN:8123,fork EXEC:"echo served"'
    template = e2b.Template().from_template("base").set_envs({"WORD": "w"}).set_workdir("/app")
    build(e2b, template.set_start_cmd(command, e2b.wait_for_port(8123)), memory_mb=128, cpu_count=1)
    ask = "cat starts - </dev/tcp/127.0.0.1/8123"
    with e2b.Sandbox.create("mine", envs={"OWN": "1"}) as sandbox:
        info = sandbox.get_info()
        assert (info.name, info.memory_mb, info.cpu_count) == ("mine", 128, 1)
        assert sandbox.commands.run(ask).stdout.split() == ["w-unset", "served"]
        snapshot = sandbox.create_snapshot().snapshot_id
        sandbox.pause(keep_memory=False)
        assert sandbox.connect().commands.run(ask).stdout.split() == ["w-unset", "w-unset", "served"]
    assert words(e2b, snapshot, ask) == ["w-unset", "w-unset", "served"]
    assert e2b.Sandbox.delete_snapshot(snapshot)


def test_a_start_command_that_fails_in_a_sandbox_leaves_none(server, e2b):
    build(e2b, e2b.Template().from_template("base").set_start_cmd("[ ! -e /mnt/v ] && touch up", "test -e up"))
    volume = e2b.Volume.create("v")
    with pytest.raises(e2b.SandboxException, match=r"start command .* failed: exit status 1"):
        e2b.Sandbox.create("mine", volume_mounts={"/mnt/v": volume})
    assert server.stored("sandboxes") == [] and e2b.Volume.destroy(volume.volume_id)


@pytest.mark.parametrize(
    ("steps", "body", "step", "named"),
    [
        ([("ENV", "A", "1"), ("RUN", "exit 7"), ("RUN", "true")], {}, "2", "'exit 7': exit status 7"),
        ([("RUN", "true", "nobody-at-all")], {}, "1", "'true': command failed: unauthenticated: invalid username"),
        ([("RUN", "head -c 300M /dev/zero > big")], {}, "1", "exit status 1"),
        ([("ENV", "A", "${")], {}, "1", "A cannot be expanded"),
        ([("WORKDIR", "/etc/passwd/x")], {}, "1", "Not a directory"),
        ([("COPY", "a", "b")], {}, "1", "not uploaded"),
        ([], {"fromTemplate": "nothing"}, "base", "'nothing' was not found"),
        ([], {"fromTemplate": None, "fromImage": "127.0.0.1:1/a"}, "base", "--allow-host 127.0.0.1:1"),
        ([], {"startCmd": "exit 3"}, "finalize", "'exit 3' failed: exit status 3"),
    ],
)
def test_a_failed_build_names_its_step_and_takes_no_tag(server, steps, body, step, named):
    steps = [{"type": kind, "args": args, "filesHash": "0" * 64} for kind, *args in steps]
    ended = outcome(server, start(server, "mine", steps, **body))
    assert (ended["status"], ended["reason"]["step"]) == ("error", step) and named in ended["reason"]["message"]
    assert server.api("GET", "/templates/aliases/mine").status == 404 and server.stored("sandboxes") == []


def test_variables_cannot_expand_without_limit(server):
    long = {"type": "RUN", "args": ["printf 'export B=%090000d' 0 > /etc/profile.d/b.sh", "root"]}
    copies = {"type": "ENV", "args": [word for number in range(100) for word in (f"V{number}", "$B")]}
    assert "over 256 KiB" in outcome(server, start(server, "swollen", [long, copies]))["reason"]["message"]


def test_a_snapshots_name_is_taken_in_any_case(server, e2b):
    with e2b.Sandbox.create(allow_internet_access=False) as sandbox:
        made = server.api("POST", f"/sandboxes/{sandbox.sandbox_id}/snapshots", {"name": "MyApp"})
    assert made.status == 201 and server.api("POST", "/v3/templates", {"name": "MyApp"}).status == 409
    assert server.api("DELETE", "/templates/MyApp").status == 204


def test_bad_requests_are_refused_by_name(server):
    made = server.api("POST", "/v3/templates", {"name": "Mine:V1", "tags": ["b"]}).json
    assert (made["names"], made["tags"]) == (["mine"], ["v1", "b"])
    trigger, base = f"/v2/templates/{made['templateID']}/builds/{made['buildID']}", {"fromTemplate": "base"}
    for path, body, named in (
        ("/v3/templates", {"name": "../x"}, "../x"),
        ("/v3/templates", {"name": "a", "tags": [made["buildID"]]}, "UUID"),
        ("/v3/templates", {"name": "a", "memoryMB": 2048}, "--e2b-memory"),
        ("/v3/templates", {"name": "a", "maxCpuCount": 4}, "maxCpuCount"),
        (trigger, {}, "fromImage or"),
        (trigger, {"fromImage": "--help"}, "does not name an image"),
        (trigger, {"fromImage": "a", "fromImageRegistry": {"type": "aws"}}, "'aws'"),
        (trigger, base | {"steps": [{"type": "VOLUME"}]}, "VOLUME"),
        (trigger, base | {"steps": [{"type": "ENV", "args": ["A"]}]}, "pairs"),
        (trigger, base | {"steps": [{"type": "COPY", "args": ["a", "b"], "filesHash": "../x"}]}, "64 hex"),
    ):
        reply = server.api("POST", path, body)
        assert reply.status == 400 and named in reply.json["message"], reply.json
    assert [server.api("POST", trigger, base).status for _ in "12"] == [202, 400]
    url = urlsplit(server.api("GET", f"/templates/mine/files/{'a' * 64}").json["url"])
    for path in (url.path, f"{url.path[:-1]}b?{url.query}", f"{url.path}?{url.query}".replace("expires=", "expires=1")):
        assert server.api("PUT", path, b"x").status == 403
    assert server.api("GET", url.path).json["present"] is False


def test_tags_move_while_sandboxes_keep_their_files(server, e2b):
    def version(word, name):
        return e2b.Template.build(e2b.Template().from_template("base").run_cmd(f"echo {word} > v"), name)

    first = version("one", "mine:v1")
    with pytest.raises(e2b.SandboxException, match="'mine' was not found"):
        e2b.Sandbox.create("mine")
    e2b.Template.assign_tags("mine:v1", ["default", "stable"])
    old = e2b.Sandbox.create("mine")
    version("two", "mine")
    names = ["mine", "mine:stable", f"mine:{first.build_id}", first.template_id]
    assert [words(e2b, name, "cat v")[0] for name in names] == ["two", "one", "one", "two"]
    with pytest.raises(e2b.TemplateException, match="default cannot be removed"):
        e2b.Template.remove_tags("mine", "default")
    assert [one["tags"] for one in server.api("GET", "/templates/mine/builds?tags=v1").json] == [["stable", "v1"]]
    shown = server.api("GET", "/v2/templates/mine").json
    assert (shown["buildCount"], shown["spawnCount"], shown["buildStatus"]) == (2, 5, "ready")
    assert server.api("DELETE", "/templates/mine").status == 204 and not e2b.Template.exists("mine")
    old.pause(keep_memory=False)
    assert old.connect().files.read("v") == "one\n"


def test_logs_are_live_and_bounded(server):
    chatter = "echo first; until [ -e go ]; do sleep 0.05; done"
    status = start(server, "live", [{"type": "RUN", "args": [chatter]}])
    wait_until(lambda: "[1] [stdout]: first" in str(server.api("GET", status).json), "the step's output")
    assert server.api("GET", status).json["status"] == "building" and server.api("GET", "/v2/sandboxes").json == []
    status = start(server, "loud", [{"type": "RUN", "args": ["head -c 6M /dev/zero | tr '\\0' x | fold -w 3000"]}])
    assert outcome(server, status)["status"] == "ready"
    lines = []
    while page := server.api("GET", f"{status}?logsOffset={len(lines)}").json["logEntries"]:
        lines += [entry["message"] for entry in page]
    assert 1000 < len(lines) < 1500 and "not logged" in lines[-3] and lines[-1].startswith("Build finished")


@pytest.mark.parametrize("how", ["delete", "kill"])
def test_a_killed_build_leaves_nothing(server, how):
    status = start(server, "mine", [{"type": "RUN", "args": ["touch half; echo begun; sleep 600"]}])
    wait_until(lambda: "[stdout]: begun" in str(server.api("GET", status).json), "the step to begin")
    (sandbox,) = server.stored("sandboxes")
    if how == "delete":
        assert server.api("DELETE", "/templates/mine").status == 204
    else:
        server.kill()
        server.start()
        assert "the service stopped" in server.api("GET", status).json["reason"]["message"]
    assert server.stored("sandboxes") == server.stored("work") == built(server) == cgroups_of(sandbox) == []


def test_an_upload_reaches_nothing_of_the_host(server, folder):
    hostile = archive(link("d/out", folder), ("d/out/planted", b"x"), (f"../../../../..{folder}/planted", b"x"))
    for content, named in ((hostile, "tar:"), (b"no archive" * 100, "tar:"), (archive(("other", b"")), "holds no d")):
        step = {"type": "COPY", "args": ["d", "/d"], "filesHash": upload(server, "mine", content)}
        assert named in outcome(server, start(server, "mine", [step]))["reason"]["message"]
    assert list(folder.iterdir()) == []


def test_an_image_and_a_dockerfile(e2b, registry, folder):
    lower = archive(("data/gone", b"1"), ("data/kept", b"2", {"uid": 70}), ("wiped/old", b"3"))
    upper = archive(("data/.wh.gone", b""), ("wiped/.wh..wh..opq", b""), ("wiped/new", b"4"))
    image = registry.push("open", small_system(), lower, upper, env=["FROM_IMAGE=a=b", "PATH=/bin"])
    write_files(folder, {"note": "copied"})
    dockerfile = f"FROM {image}\nWORKDIR /app\nCOPY note .\nRUN echo $FROM_IMAGE $(id -un) $(cat note) > seen\n"
    log = build(e2b, e2b.Template(folder).from_dockerfile(dockerfile))
    assert any("are missing: sudo curl" in line for line in log)
    command = "cat /app/seen; id -un; pwd; find /data /wiped -type f -printf '%p:%U '; type -p python3 skopeo; true"
    seen = ["a=b", "root", "copied", "user", "/app", "/data/kept:70", "/wiped/new:0"]
    assert words(e2b, "mine", command) == seen
    registry.asked.clear()
    build(e2b, e2b.Template().from_image(image), "again")
    assert registry.asked == []


def test_a_private_image_takes_its_login_and_does_not_keep_it(server, e2b, registry):
    image = registry.push("private/app", small_system())
    with pytest.raises(e2b.BuildException, match="unauthorized"):
        build(e2b, e2b.Template().from_image(image, "reader", "wrong"))
    log = build(e2b, e2b.Template().from_image(image, **LOGIN))
    assert words(e2b, "mine", "find / -xdev -name 'logins*' 2>/dev/null; true") == [] and "s3cret" not in str(log)
    assert not any(b"s3cret" in path.read_bytes() for path in server.state.glob("e2b/e2b.db*"))


def test_a_bad_image_fails_its_build_and_reaches_nothing_of_the_host(server, e2b, registry, folder):
    climbing = archive(link("out", folder), ("out/planted", b"x"), (f"../../..{folder}/planted", b"x"))
    device = archive(("disk", b"", {"type": tarfile.BLKTYPE, "devmajor": 7, "mode": 0o666}))
    build(e2b, e2b.Template().from_image(registry.push("hostile", small_system(), climbing, device)))
    assert words(e2b, "mine", f"cat {folder}/planted; [ -b /disk ] || echo .plain") == ["x.plain"]
    assert list(folder.iterdir()) == []
    altered = registry.push("altered", archive(("a", b"1")))
    registry.served |= {key: blob[:-1] + b"!" for key, blob in registry.served.items() if key.startswith("altered/b")}
    for image, named in (
        (altered, "(?i)digest"),
        (registry.push("bare", archive(("a", b"1"))), "has no /bin/sh"),
        (f"{registry.address}/unknown", "manifest unknown"),
    ):
        with pytest.raises(e2b.BuildException, match=named):
            build(e2b, e2b.Template().from_image(image), "bad")
    assert server.stored("sandboxes") == []
