"""Makes distributions by hand, so that tests of packages need no index."""

import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

UV = Path(sys.executable).with_name("uv")


def header(*dependencies, more=""):
    lines = [f"dependencies = {json.dumps(dependencies, ensure_ascii=False)}", *more.splitlines()]
    return "".join(f"# {line}\n" for line in ["/// script", *lines, "///"])


def offline(cache, **more):
    """The variables of a Slotrun that knows no index."""
    return {"SLOTRUN_UV": str(UV), "UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "XDG_CACHE_HOME": str(cache), **more}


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
