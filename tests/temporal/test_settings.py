"""The flags and variables that lead to Temporal and the store."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from support import require, require_root, slotrun
from support.cluster import Cluster, free_ports
from support.cluster_cache import CACHE
from support.relay_api import new_relay
from support.relays import script

NOWHERE = ("--temporal", "127.0.0.1:1", "--store", "file:///nonexistent")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["serve", "--temporal", "127.0.0.1:1"], "needs both --temporal HOST:PORT and --store URL"),
        (["serve", "--temporal-namespace", "mine"], "needs both"),
        (["serve", *NOWHERE, "--keep-runs-size", "1G"], "--max-stored"),
        (["serve", *NOWHERE, "--worker-timeout", "1"], "at least 3"),
        (["worker"], "needs both"),
        (["worker", "--temporal", "http://127.0.0.1", "--store", "file:///x"], "is not an address"),
        (["worker", *NOWHERE, "--temporal-cert", "a.pem"], "go together"),
        (["worker", *NOWHERE, "--work-dir", "."], "holds other files"),
        (["artifact", "list", "--store", "/srv/store"], "write s3://BUCKET/PREFIX or file:///"),
        (["serve", "--callback-host", "example.invalid"], "not a host and a port"),
        (["serve", "--callback-host", "example.invalid:443"], "needs SLOTRUN_WEBHOOK_SECRET"),
    ],
)
def test_a_wrong_call_names_its_remedy(folder, arguments, words):
    env = {"DOCS_DIR": str(folder / "docs"), "PORT": "0", "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
    done = slotrun(*arguments, state=folder / "state", env=env, cwd=folder)
    assert done.returncode == 2 and words in done.stderr and "\tat " not in done.stderr, done.stderr


def test_a_store_that_a_command_could_replace_is_refused(folder):
    (folder / "docs").mkdir()
    (folder / "alias").symlink_to("docs")
    flags = ("--docs-dir", folder / "docs", "--temporal", "127.0.0.1:1", "--store", f"file://{folder}/alias/store")
    done = slotrun("serve", *flags, state=folder / "state", env={"PORT": "0"})
    assert done.returncode == 2 and "--store lies in the docs folder" in done.stderr, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bucket", "change", "words"),
    [
        ("absent", {}, "has no bucket absent"),
        ("slotrun", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "answered 403"),
        ("slotrun", {"AWS_ACCESS_KEY_ID": ""}, "set AWS_ACCESS_KEY_ID"),
        ("slotrun", {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}, "http://127.0.0.1:1 does not answer"),
    ],
)
def test_a_store_that_refuses_is_named(s3, folder, bucket, change, words):
    done = slotrun("artifact", "list", "--store", f"s3://{bucket}", state=folder, env=s3.env | change)
    assert done.returncode == 125 and words in done.stderr and "\tat " not in done.stderr, done.stderr


@pytest.mark.slow
def test_a_command_with_a_store_starts_from_the_clusters_cache(s3, folder):
    require(CACHE.exists(), "the start-up cache that a full bin/test records")
    logged = {"SLOTRUN_JAVA_OPTS": f"-Xlog:class+load:file={folder}/classes"}
    done = slotrun("artifact", "list", "--store", s3.new_url(), state=folder / "state", env=s3.env | logged)
    assert done.returncode == 0, done.stderr
    assert "services.s3.S3Client source: shared objects file" in (folder / "classes").read_text()


class Gateway(socketserver.ThreadingTCPServer):
    """Ends TLS in front of Temporal, asks for a client's certificate, and keeps what clients send."""

    daemon_threads = True

    def __init__(self, certificate, key, upstream):
        super().__init__(("127.0.0.1", free_ports(1)[0]), None)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
        self.tls.load_cert_chain(certificate, key)
        self.tls.verify_mode = ssl.CERT_REQUIRED
        self.tls.set_alpn_protocols(["h2"])
        self.upstream, self.heard = upstream, bytearray()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request, _):
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.upstream)) as server,
        ):
            while True:
                source = client if client.pending() else select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                self.heard += data if source is client else b""
                (server if source is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@pytest.mark.slow
def test_tls_with_a_client_certificate_an_api_key_and_a_namespace(temporal, folder):
    require_root()
    certificate, key = folder / "cert.pem", folder / "key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)
    flags = ["--temporal-namespace", "orders", "--temporal-ca", certificate]
    flags += ["--temporal-cert", certificate, "--temporal-key", key]
    temporal.cli("operator", "namespace", "create", "--namespace", "orders")

    with Gateway(certificate, key, temporal.port) as gateway:
        address = f"127.0.0.1:{gateway.server_address[1]}"
        with Cluster(address, f"file://{folder}", {"TEMPORAL_API_KEY": "key-of-the-test"}) as cluster:
            worker = cluster.worker(*flags, wait=False)
            service = cluster.serve(*flags)
            worker.ready()
            api = new_relay(service, script("only", "set_output('over TLS')"))
            run = api.start()
            assert api.end(run)["result"] == "over TLS"
    assert b"Bearer key-of-the-test" in gateway.heard
    assert run in temporal.cli("workflow", "describe", "--namespace", "orders", "--workflow-id", run)
