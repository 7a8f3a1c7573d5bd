"""The files that go into a run, that come out of it, and that outlast it, on both drivers."""

import secrets
from urllib.parse import quote

from support.cluster import ON_BOTH_DRIVERS
from support.environments import put
from support.relay_api import new_relay
from support.relays import script, wait

pytestmark = ON_BOTH_DRIVERS
READ = "from agentworks_output import artifact_path\nread = lambda id: open(artifact_path(id) + '/a.txt').read()\n"


def upload(server, name, text):
    put(server, name, {"a.txt": text, "b.txt": ""})


def test_versions_are_pinned_when_the_run_is_accepted_and_named_in_it(relay_server):
    inbox, rates, report = (f"{name}-{secrets.token_hex(3)}" for name in ("inbox", "rates", "report"))
    use = f"""{READ}
os.mkdir(os.environ["STEP_OUTPUT_DIR"] + "/out")
open(os.environ["STEP_OUTPUT_DIR"] + "/out/a.txt", "w").write("made")
set_output([read({inbox!r}), read({rates!r})])"""
    api = new_relay(
        relay_server,
        wait("ask"),
        script("use", use, artifacts=[{"id": rates}], collect_artifact={"id": report, "path": "out"}),
        script(
            "each",
            f"{READ}set_output([get_item(), read({report!r})])",
            for_each="{{steps.use.output}}",
            artifacts=[{"id": report}],
        ),
    )
    for name, text in ((inbox, "1"), (inbox, "2"), (rates, "7%")):
        upload(relay_server, name, text)
    named = api.waiting(key="named", artifacts=[{"id": inbox, "version": 1}])
    newest = api.waiting(key="newest", artifacts=[{"id": inbox}])
    for name in (inbox, rates):
        upload(relay_server, name, "later")

    assert relay_server.call("DELETE", f"/api/artifacts/{inbox}?version=1").status == 409
    assert api.trigger(key="newest", artifacts=[{"id": inbox}]).json["run_id"] == newest
    assert api.trigger(key="named", artifacts=[{"id": inbox, "version": 2}]).status == 409
    for artifacts, words in (
        ([{"id": inbox, "version": 9}], inbox),
        ([{"id": "absent"}], "absent"),
        ([inbox], "shape"),
    ):
        refused = api.trigger(artifacts=artifacts)
        assert refused.status == 400 and words in refused.raw.decode()
    assert api.as_user("user-b").trigger(artifacts=[{"id": inbox}]).status == 400

    assert api.answer(named, "ask", 1, "?wait=60").json["result"] == [["1", "made"], ["7%", "made"]]
    ended = api.answer(newest, "ask", 1, "?wait=60").json
    assert ended["result"] == [["2", "made"], ["7%", "made"]]
    assert ended["artifacts"] == [{"id": inbox, "version": 2}, {"id": rates, "version": 1}]
    assert ended["collected_artifacts"] == [{"id": report, "version": 2, "step_id": "use"}]

    # What the trigger named stays as it was, and what the plan loads is pinned anew.
    again = api.ok("POST", f"/runs/{newest}/again?wait=60", {"idempotency_key": "again"})
    assert again["artifacts"] == [{"id": name, "version": 2} for name in (inbox, rates, report)]
    assert api.as_user("user-b").call("POST", f"/runs/{newest}/again", {"idempotency_key": "b"}).status == 404


def test_a_steps_files_are_downloads_and_no_link_or_path_leads_out(relay_server):
    code = """
        os.chdir(os.environ["STEP_OUTPUT_DIR"])
        os.mkdir("deep")
        open("deep/50% é #1?.html", "w").write("<script>alert(1)</script>")
        open("large.bin", "wb").write(bytes(range(256)) * 20_000)
        os.chmod("large.bin", 0o600)
        os.symlink("/etc/passwd", "link")
        os.symlink("/etc", "folder")
        os.mkfifo("pipe")
        open("x\\\\y\\tz", "w").write("odd")
        set_output(1)
    """
    api = new_relay(relay_server, script("make", code))
    run = api.end(api.start())["run_id"]
    files = f"/runs/{run}/steps/make/files"
    assert api.ok("GET", files + "?limit=2") == {
        "files": [{"path": "deep/50% é #1?.html", "size": 25}, {"path": "large.bin", "size": 5_120_000}],
        "next_cursor": "2",
    }
    assert api.ok("GET", files + "?cursor=2") == {
        "files": [{"path": "result.json", "size": 1}, {"path": "x\\y\tz", "size": 3}]
    }
    assert api.call("GET", files + quote("/x\\y\tz")).raw == b"odd"

    page = api.call("GET", files + quote("/deep/50% é #1?.html"))
    assert page.raw == b"<script>alert(1)</script>" and page.headers["Content-Type"] == "application/octet-stream"
    assert page.headers["Content-Disposition"] == "attachment; filename*=UTF-8''" + quote("50% é #1?.html")
    assert page.headers["X-Content-Type-Options"] == "nosniff" and "sandbox" in page.headers["Content-Security-Policy"]
    assert api.call("GET", files + "/large.bin").raw == bytes(range(256)) * 20_000
    assert api.call("HEAD", files + "/large.bin").headers["Content-Length"] == "5120000"
    for path in ("link", "folder/passwd", "pipe", "deep", "..%2F..%2Finput.json", "%2Fetc%2Fpasswd", "a%00", "x" * 300):
        assert api.call("GET", f"{files}/{path}").status in (400, 404), path
    assert api.as_user("user-b").call("GET", files + "/large.bin").status == 404


COUNT = """
    import sqlite3
    os.chdir(os.environ["STEP_STATE_DIR"])
    db = sqlite3.connect("seen.db")
    db.executescript("pragma journal_mode = wal; create table if not exists seen(n); insert into seen values (1)")
    os.makedirs("plain", exist_ok=True)
    before = int(open("plain/count").read()) if os.path.exists("plain/count") else 0
    time.sleep(0.02)
    open("plain/count", "w").write(str(before + 1))
    assert not get_input().get("fail")
    set_output([db.execute("select count(*) from seen").fetchone()[0], before + 1])
"""


def test_state_lasts_for_each_user_and_relay_across_releases_and_loses_no_update(relay_server):
    other = script("other", "assert 'STEP_STATE_DIR' not in os.environ; set_output(get_output('count'))")
    api = new_relay(relay_server, script("count", COUNT, keeps_state=True), other)
    runs = [api.start() for _ in range(4)]
    assert sorted(api.end(run)["result"] for run in runs) == [[n, n] for n in range(1, 5)]
    assert api.as_user("user-b").result() == [1, 1]
    assert new_relay(relay_server, script("count", COUNT, keeps_state=True)).result() == [1, 1]

    assert api.write(script("count", COUNT, keeps_state=True)).publish()["version"] == "v2"
    assert api.end(api.start({"fail": True}))["status"] == "failed"
    assert api.result() == [6, 6]

    assert api.ok("GET", "/state")["bytes"] >= 8192
    assert api.call("DELETE", "/state").status == 204 and api.ok("GET", "/state") == {"bytes": 0}
    assert (api.result(), api.as_user("user-b").result()) == ([1, 1], [2, 2])


def test_state_that_a_node_has_cannot_be_cleared_and_counts_as_its_users(relay_server, witness):
    code = witness.script(
        "visit('held'); open(os.environ['STEP_STATE_DIR'] + '/a', 'wb').write(os.urandom(3 << 20)); set_output(1)"
    )
    api = new_relay(relay_server, script("keep", code, keeps_state=True, allow_hosts=["127.0.0.1"])).as_user(
        "u" + secrets.token_hex(4)
    )
    witness.holds = lambda _: True
    run = api.start()
    witness.wait_for("held")
    assert api.call("DELETE", "/state").status == 409
    witness.release_all()
    api.end(run)

    def stored():
        return relay_server.call("GET", "/api/usage", user=api.user).json["stored_bytes"]

    assert stored() >= 3 << 20
    api.call("DELETE", "/state")
    assert stored() < 1 << 20
