"""Freeing packages, artifacts' content and slots beside a running service."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import HELPER_IMPORT, Service, new_folder, require_root, wait_until
from support.bases import until_settled
from support.environments import put
from support.operators import Operator, own_cache
from support.relay_api import new_relay
from support.relays import script
from support.wheels import Index, header, isolated, wheel

WAITS = "import os, time; open('began', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.02)\n"


@pytest.fixture(scope="module")
def site():
    require_root()
    root = new_folder()
    with Index(wheel("locked") | wheel("loose") | wheel("busy")) as index:
        env = isolated(root / "cache", UV_DEFAULT_INDEX=index.url)
        with Service(env=env, root=root) as service:
            service.owns_root, service.index, service.operator = True, index, Operator(service)
            yield service


def installed(site):
    found = site.root.glob("cache/slotrun/packages/v2-*/lib/*/site-packages/*.dist-info")
    return sorted(path.name.partition("-")[0] for path in found)


def test_gc_frees_the_packages_that_no_release_and_no_step_needs(site):
    relay = new_relay(site, script("a", "import locked; set_output(1)"), files={"requirements.txt": "locked"})
    loose = site.workspace({"main.py": header("loose") + HELPER_IMPORT + "import loose; set_output(loose.VERSION)"})
    assert until_settled(lambda: site.execute(loose))["output"] == "1.0"
    busy = site.workspace({"main.py": header("busy") + HELPER_IMPORT + WAITS + "import busy; set_output(1)"})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site.execute, busy)
        wait_until((busy / "began").exists, "the step")
        assert site.operator.ok("gc", "--older-than", "1h")["freed"] == []
        planned = site.operator.ok("gc", "--dry-run")
        assert installed(site) == ["busy", "locked", "loose"] and planned["bytes"] > 0
        assert site.operator.ok("gc")["freed"] == planned["freed"] and installed(site) == ["busy", "locked"]
        (busy / "go").touch()
        assert running.result().output == 1

    site.index.files = wheel("loose", "2.0")
    assert (relay.result(), site.execute(loose).output) == (1, "2.0")


def test_deleted_content_goes_once_no_step_has_it(site):
    def blobs():
        return len(list(site.state.glob("artifacts/parts/user-a/blobs/*/*")))

    put(site, "mail", {"a": "kept", "b": "first"})
    put(site, "mail", {"a": "kept", "b": "second"})
    folder = site.workspace({"main.py": WAITS})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site.execute, folder, artifacts=[{"id": "mail", "version": 1}])
        wait_until((folder / "began").exists, "the step")
        assert site.call("DELETE", "/api/artifacts/mail?version=1").status == 200 and blobs() == 3
        (folder / "go").touch()
        assert running.result().data["exit_code"] == 0
    site.operator.ok("gc")
    assert blobs() == 2 and site.call("GET", "/api/artifacts/mail/archive").status == 200


def test_a_slot_is_reused_only_once_nothing_of_its_last_user_is_left(folder):
    require_root()
    (folder / "docs").mkdir()
    (folder / "elsewhere").mkdir()
    (folder / "docs/Workflow").symlink_to(folder / "elsewhere")
    with Service("--uid-range", "61201-61203", root=folder, env=own_cache(folder)) as service:
        operator = Operator(service)

        def uid_of(user):
            reply = service.call("POST", "/api/run", {"source": "import os; print(os.getuid())"}, user=user)
            return int(reply.json["stdout"]) if reply.status == 200 else reply.status

        first, second = uid_of("ann"), uid_of("bob")
        work = service.workspace()
        service.execute(work, "umask 077; echo private > left", user="ann")
        [kept] = operator.ok("user", "delete", "ann")["kept_slots"]
        assert (kept["uid"], str(work / "left") in kept["reason"]) == (first, True)
        assert (uid_of("cy"), uid_of("ann"), (work / "left").read_text()) == (403, 403, "private\n")

        left = (work / "left").rename(folder / "elsewhere/left")
        assert "Workflow/left" in operator.ok("gc")["kept_slots"][0]["reason"]
        os.chown(left, 0, 0)
        assert [one["kind"] for one in operator.ok("gc")["freed"] if one["kind"] == "slot"] == ["slot"]
        assert (uid_of("cy"), uid_of("ann"), uid_of("bob")) == (first, 403, second)
