"""A 2 GiB file goes in and out with a 256 MiB heap. It needs 12 GiB of disk."""

import hashlib
import os
import subprocess

from bench import report, timed
from support import Service, slotrun

HEAP = {"SLOTRUN_JAVA_OPTS": "-Xmx256m"}
MEBIBYTES = 2048
HASH_STEP = """\
import hashlib
with open(artifact_path("large") + "/data", "rb") as file:
    set_output(hashlib.file_digest(file, "sha256").hexdigest())
"""


def write_large_file(path):
    """Returns its SHA-256."""
    path.parent.mkdir()
    digest, block = hashlib.sha256(), os.urandom(1 << 20)
    with path.open("wb") as file:
        for _ in range(MEBIBYTES):
            file.write(block)
            digest.update(block)
    return digest.hexdigest()


def main():
    with Service(env=HEAP) as service:
        digest = write_large_file(service.root / "in/data")

        def artifact(*arguments):
            done = slotrun("artifact", *arguments, "--user", "user-a", state=service.state, env=HEAP, cwd=service.root)
            assert done.returncode == 0, done.stderr

        def download_and_upload():
            down, up = service.connect(), service.connect()
            headers = {"X-Workspace-Token": service.token, "X-User-ID": "user-a"}
            down.request("GET", "/api/artifacts/large/archive", headers=headers)
            archive = down.getresponse()
            up.request("PUT", "/api/artifacts/large", iter(lambda: archive.read(1 << 20), b""), headers)
            assert up.getresponse().status == 200, "the upload was not the same as the download"

        def load():
            assert service.step(HASH_STEP, artifacts=[{"id": "large"}]).output == digest

        actions = {
            "artifact put": lambda: artifact("put", "in", "--id", "large"),
            "artifact export": lambda: artifact("export", "large", "out"),
            "a download, streamed into an upload": download_and_upload,
            "a load, hashed by the step": load,
        }
        for name, action in actions.items():
            report(name, timed(action) / 1000, unit="s")
        subprocess.run(["cmp", "in/data", "out/data"], cwd=service.root, check=True)
