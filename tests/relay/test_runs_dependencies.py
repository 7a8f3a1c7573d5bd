"""A release's packages, and runs that meet an index or a launcher that is away."""

import json
import subprocess
from contextlib import ExitStack

import pytest

from support import Service, new_folder, require_root, wait_until, write_files
from support.cluster import Cluster
from support.hosts import deployed
from support.relay_api import new_relay
from support.relays import script
from support.wheels import Index, header, isolated, wheel


@pytest.fixture(scope="module", params=["embedded", pytest.param("temporal", marks=pytest.mark.slow)])
def server(request):
    require_root()
    folder = new_folder()
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["rm", "-rf", folder], check=True)
        index = stack.enter_context(Index())
        env = isolated(folder / "cache", UV_DEFAULT_INDEX=index.url)
        if request.param == "embedded":
            made = stack.enter_context(Service(env=env))
            made.records = lambda: made.docs.glob("Workflow/.relay_releases/*/v1/release.json")
        else:
            (folder / "store").mkdir()
            address = request.getfixturevalue("temporal").address
            cluster = stack.enter_context(Cluster(address, f"file://{folder}/store", env))
            worker = cluster.worker(wait=False, env={"XDG_CACHE_HOME": str(folder / "worker-cache")})
            made = cluster.serve()
            made.records = lambda: folder.glob("store/releases/*/*.json")
            worker.ready()
        made.index = index
        yield made


def needing(server, name, **options):
    node = script("out", f"import {name}; set_output({name}.VERSION)")
    return new_relay(server, node, files={"requirements.txt": name}, **options)


def test_a_release_gives_every_user_the_packages_that_it_was_published_with(server):
    server.index.files |= wheel("acme") | wheel("extra")
    first = script("first", "import acme; set_output(acme.VERSION)")
    last = script("last", "import acme, extra; set_output([get_output('first'), acme.VERSION, extra.VERSION])")
    relay = new_relay(server, first, last, files={"requirements.txt": "acme"}, publish=False)
    main = relay.folder / "code/last/main.py"
    main.write_text(header("extra") + main.read_text())
    (relay.folder / "requirements.txt").chmod(0o600)
    relay.publish()
    server.index.files |= wheel("acme", "2.0") | wheel("extra", "2.0")
    assert [relay.as_user(user).result() for user in ("ann", "bob")] == [["1.0"] * 3] * 2
    write_files(relay.folder, {"README.md": "changed"})
    relay.publish()
    assert (relay.result(), relay.result(version="v1")) == (["2.0"] * 3, ["1.0"] * 3)


def test_a_release_whose_requirements_cannot_be_met_is_refused(server):
    relay = needing(server, "absent", publish=False)
    refused = relay.call("POST", "/releases")
    assert refused.status == 400 and b"absent" in refused.raw and b".draft" not in refused.raw, refused.raw
    server.index.status = 503
    try:
        assert relay.call("POST", "/releases").status == 503
    finally:
        server.index.status = None
    assert relay.ok("GET", "/releases")["releases"] == []


def test_an_older_release_waits_for_its_index_and_is_locked_by_its_next_run(server):
    server.index.files |= wheel("aged")
    before = set(server.records())
    relay = needing(server, "aged")
    (record,) = set(server.records()) - before
    fields = json.loads(record.read_text())
    record.write_text(
        json.dumps({k: v for k, v in fields.items() if k not in ("locks", "releaseFormat")} | {"format": 1})
    )

    server.index.files |= wheel("aged", "1.5")
    server.index.status = 503
    try:
        run = relay.start()
        wait_until(lambda: ("out", "interrupted") in relay.attempts(run), "the first try")
        wait_until(lambda: relay.get(run)["status"] == "waiting_for_capacity", "the run to wait")
    finally:
        server.index.status = None
    assert relay.end(run)["result"] == "1.5"
    server.index.files |= wheel("aged", "2.0")
    assert relay.as_user("late").result() == "1.5"


def test_runs_wait_for_a_launcher_that_is_away():
    require_root()
    with deployed("pair") as server:
        relay = new_relay(server, script("out", "set_output(1)"))
        server.launcher.process.terminate()
        server.launcher.process.wait(60)
        run = relay.start()
        wait_until(lambda: relay.get(run)["status"] == "waiting_for_capacity", "the run to wait")
        server.launcher.start()
        assert relay.end(run)["result"] == 1
