"""Makes distributions by hand, so that tests of packages need no index."""

import base64
import hashlib
import http.server
import io
import json
import platform
import subprocess
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

from . import PYTHON, write_files

UV = Path(sys.executable).with_name("uv")


def header(*dependencies, more=""):
    lines = [f"dependencies = {json.dumps(dependencies, ensure_ascii=False)}", *more.splitlines()]
    return "".join(f"# {line}\n" for line in ["/// script", *lines, "///"])


def offline(cache, **more):
    """The variables of a Slotrun that knows no index."""
    return isolated(cache, **{"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", **more})


def isolated(cache, **more):
    """The variables of a Slotrun that reads none of this host's settings for uv and pip."""
    settings = {"UV_NO_CONFIG": "1", "PIP_CONFIG_FILE": "/dev/null", "UV_HTTP_RETRIES": "0"}
    return {"SLOTRUN_UV": str(UV), "XDG_CACHE_HOME": str(cache), **settings, **more}


class Index(http.server.ThreadingHTTPServer):
    """A package index on loopback. While `status` is set, that is its only answer."""

    def __init__(self, files=None, login=None):
        super().__init__(("127.0.0.1", 0), IndexPages)
        self.files, self.status, self.logins = dict(files or {}), None, []
        self.login = login and "Basic " + base64.b64encode(login.encode()).decode()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/simple"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class IndexPages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        index, path = self.server, self.path.partition("?")[0].strip("/")
        index.logins.append(self.headers["Authorization"])
        prefix = "wheels/" if path == "all" else path.replace("simple/", "wheels/") + "-"
        links = "".join(f'<a href="/{name}">{Path(name).name}</a>' for name in index.files if name.startswith(prefix))
        body = index.files.get(path, links.encode())
        refused = index.login and index.login != self.headers["Authorization"]
        self.send_response(index.status or (401 if refused else 200 if body else 404))
        self.send_header("Content-Type", "text/html" if links else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def write_first_format(cache, user, files, requirement="greet", index=None, index_lines=()):
    """An environment as release 788ef56 stored it, for a runner that is `offline` or has that UV_DEFAULT_INDEX."""
    version = subprocess.check_output([PYTHON, "-V"], text=True).split()[1]
    machine = platform.machine().replace("x86_64", "amd64")
    settings = [[] if index else ["--no-index"], [index or "", *[""] * 7]]
    identity = [user, [PYTHON, version, machine], [[requirement], [], index_lines, [], []], settings]
    key = hashlib.sha256(json.dumps(identity, separators=(",", ":")).encode()).hexdigest()[:40]
    write_files(cache / f"v1-{key}/site", files)
    return cache / f"v1-{key}/site"


def wheel(name, version="1.0", files=None, requires=(), scripts=""):
    """One entry for `write_files`, in the folder `wheels`."""
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    contents = {
        **(files or {f"{name}.py": f"VERSION = {version!r}\n"}),
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}\n",
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return {f"wheels/{name}-{version}-py3-none-any.whl": packed.getvalue()}


def sdist(name, build_code):
    """As `wheel`. Its build runs `build_code`, and the module's SEEN is what that left in `seen`."""
    ((path, empty),) = wheel(name, files={"placeholder.txt": ""}).items()
    backend = f"""
import os, time, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    names = dict(os=os, time=time, seen=None)
    exec({build_code!r}, names)
    built = os.path.join(folder, {Path(path).name!r})
    with open(built, "wb") as file:
        file.write({empty!r})
    with zipfile.ZipFile(built, "a") as archive:
        archive.writestr("{name}.py", "SEEN = " + repr(names["seen"]))
    return os.path.basename(built)
"""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project += f'[project]\nname = "{name}"\nversion = "1.0"\n'
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for file, text in {"pyproject.toml": project, "backend.py": backend}.items():
            entry = tarfile.TarInfo(f"{name}-1.0/{file}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return {f"wheels/{name}-1.0.tar.gz": packed.getvalue()}
