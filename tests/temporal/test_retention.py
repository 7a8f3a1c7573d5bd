"""What the store and Temporal forget never runs again, and a store that refuses is named."""

import http.client
import json
import shutil
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import require_root, wait_until
from support.cluster import ACCESS_KEY, SECRET_KEY, Cluster
from support.relay_api import new_relay
from support.relays import script, wait

pytestmark = pytest.mark.slow


def test_nothing_that_was_forgotten_runs_again_and_only_ended_runs_expire(temporal, folder, witness):
    require_root()
    with Cluster(temporal.address, f"file://{folder}") as cluster:
        worker = cluster.worker(wait=False)
        service = cluster.serve()
        api = new_relay(service, script("only", witness.script("visit(get_input()['name']); set_output('x' * 9000)")))
        approval = new_relay(service, wait("ask"))
        worker.ready()
        witness.holds = lambda visit: visit.name == "cut"
        runs = {name: api.start({"name": name}, key=name) for name in ("cut", "bare", "gone", "kept")}
        waiting = approval.waiting()
        witness.wait_for("cut"), *(api.end(runs[name]) for name in ("bare", "gone", "kept"))

        service.stop()
        for name in ("cut", "bare", "gone"):
            temporal.forget(runs[name])
        witness.release_all()
        # As a bucket's own expiry would, which goes object by object.
        shutil.rmtree(folder / "runs" / runs["bare"] / "journal")
        shutil.rmtree(folder / "runs" / runs["gone"])
        for entry in folder.glob(f"lists/*/*{runs['gone']}"):
            entry.unlink()
        service.start()
        for name in ("cut", "bare"):
            wait_until(lambda name=name: api.get(runs[name])["terminal"] and api.listed(), "the run to be audited")
            assert "does not know its workflow" in api.get(runs[name])["error"]
        assert [api.trigger({"name": name}, key=name).status for name in runs] == [200, 200, 409, 200]
        assert sorted(visit.name for visit in witness.visits) == sorted(runs)

        # It is the first that every sweep meets.
        (damaged := folder / "runs/damaged").mkdir()
        (damaged / "run.json").write_text("{")
        (folder / f"ended/{1:013}-damaged.1").touch()
        other = cluster.serve("--keep-runs", "1s")
        wait_until(lambda: not api.listed(), "the ended runs to expire")
        wait_until(
            lambda: {path.name for path in (folder / "runs").iterdir()} == {waiting, "damaged"}, "their files to go"
        )
        other.stop()
        assert api.call("GET", f"/runs/{runs['kept']}").status == 404
        left = [
            path
            for path in folder.rglob("*")
            if path.is_file() and runs["kept"] in path.name + path.read_text("latin-1")
        ]
        assert not left and api.trigger({"name": "new"}, key="kept").status == 202
        assert approval.answer(waiting, "ask", 1, "?wait=60").json["result"] == 1


class Front(ThreadingHTTPServer):
    """Stands before S3, where it can refuse writes, and hands out a role's credentials as a container's agent does."""

    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), FrontHandler)
        self.behind, self.refuses, self.handed_out = s3.ports["-s3.port"], False, 0
        url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "AWS_ENDPOINT_URL": url,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": url + "/role",
            "AWS_ACCESS_KEY_ID": "",
        }
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()


class FrontHandler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/role":
            self.server.handed_out += 1
            soon = f"{datetime.now(UTC) + timedelta(seconds=62):%Y-%m-%dT%H:%M:%SZ}"
            return self.send(
                200, json.dumps({"AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": soon}).encode()
            )
        if self.server.refuses and self.command == "PUT":
            return self.send(403, b"<Error><Code>AccessDenied</Code></Error>")
        s3 = http.client.HTTPConnection("127.0.0.1", self.server.behind)
        s3.request(self.command, self.path, body, dict(self.headers))
        reply = s3.getresponse()
        self.send(reply.status, reply.read(), reply.getheaders())
        s3.close()

    def send(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in headers:
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_HEAD = do_DELETE = answer


def test_a_roles_credentials_are_renewed_and_a_403_is_named_until_it_is_mended(temporal, s3, witness):
    require_root()
    with Front(s3) as front, Cluster(temporal.address, s3.new_url(), s3.env) as cluster:
        worker = cluster.worker(env=front.env, wait=False)
        api = new_relay(cluster.serve(), script("only", witness.script("visit(get_input()['name']); set_output(1)")))
        worker.ready()
        witness.holds = lambda _: True
        worked = api.start({"name": "worked"})
        witness.wait_for("worked")
        front.refuses = True
        witness.release_all()
        unstarted = api.start({"name": "unstarted"})

        for run in (worked, unstarted):
            wait_until(
                lambda run=run: "answered 403 (AccessDenied)" in api.get(run).get("problem", ""), "the run to name it"
            )
        assert "answered 403" in worker.log.read_text() and "\tat " not in worker.log.read_text()
        front.refuses = False
        assert [api.end(run)["result"] for run in (worked, unstarted)] == [1, 1] and len(witness.visits) == 2
        assert front.handed_out > 1
        worker.stop()
        front.shutdown()
