"""A step that imports from a cached environment, against the same imports from the default interpreter."""

import io
import json
import shutil
import subprocess
import zipfile

from bench import SMALL_STEP, medians, report, timed
from support import PYTHON, Service, new_folder, write_files
from support.wheels import header, offline, wheel

MODULES = 40
WARM_UP_ROUNDS = 300
ROUNDS = 200
BODY = "".join(f"class C{n}:\n    def get(self, key):\n        return [key] * {n}\n" for n in range(20))
LARGE = {f"large/m{n}.py": BODY for n in range(MODULES)}
LARGE["large/__init__.py"] = "".join(f"from . import m{n}\n" for n in range(MODULES))
WHEELS = wheel("small") | wheel("large", files=LARGE) | wheel("hooked", files={"hooked.pth": "import sys\n"})


def default_interpreter(folder):
    """A virtualenv that has the same packages, compiled."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    for content in WHEELS.values():
        zipfile.ZipFile(io.BytesIO(content)).extractall(site)
    subprocess.run([PYTHON, "-m", "compileall", "-q", site], check=True)
    return folder / "bin/python3"


def client(service, source):
    connection = service.connect()
    body = json.dumps(service.request(service.workspace({"main.py": source + SMALL_STEP}))).encode()

    def call():
        reply = service.call("POST", "/api/execute", body, via=connection)
        assert b'"engine":"warm"' in reply.raw and b'"output":' in reply.raw, reply.raw[:1000]

    return call


def main():
    root = new_folder()
    write_files(root, WHEELS)
    env = offline(root / "cache", UV_FIND_LINKS=str(root / "wheels"))
    cases = {
        "one module": ("import small\n", ["small"]),
        "one module and a .pth file": ("import small\n", ["small", "hooked"]),
        f"{MODULES} modules": ("import large\n", ["large"]),
    }
    try:
        with Service("--python", default_interpreter(root / "venv"), env=env) as service:
            actions = {}
            for name, (source, packages) in cases.items():
                actions[name, "default"] = client(service, source)
                actions[name, "cached"] = client(service, header(*packages) + source)
                actions[name, "default"]()
                report(f"first use, {name}", timed(actions[name, "cached"]))
            median = medians(actions, ROUNDS, WARM_UP_ROUNDS)
            for name in cases:
                report(f"cached, {name}", median[name, "cached"], median[name, "default"], of="default", at_most=1.5)
    finally:
        shutil.rmtree(root)
