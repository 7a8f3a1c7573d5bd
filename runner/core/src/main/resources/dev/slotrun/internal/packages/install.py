"""Makes the files of a virtualenv. This is a confined command; the service copies what it leaves and adds the links."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from agentworks_output import get_input

DATA_FOLDERS = ("bin", "etc", "include", "man", "share")
LONGEST_SHEBANG = 127
PYTHON_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!(?!/usr/bin/env)/\S*/python[^/\s]*\n")


def install(job: dict[str, Any], target: Path) -> None:
    written = Path(job["written"])
    temp = written / "tmp"
    temp.mkdir()
    # The service copies the files, which changes their times. Nothing changes them after that.
    environment = dict(os.environ, TMPDIR=str(temp), PYC_INVALIDATION_MODE="UNCHECKED_HASH")
    del environment["PYTHONPATH"]
    command = [job["uv"], "pip", "install", "--quiet", "--color=never", "--no-config", "--no-python-downloads"]
    # A virtualenv's own Python would run the packages' .pth files while it compiles them.
    command += ["--compile-bytecode", f"--python={sys.executable}", f"--prefix={target}"]
    command += [f"--cache-dir={written / 'cache'}", *job["arguments"]]
    if code := subprocess.call(command, cwd=job["given"], env=environment):
        sys.exit(code)


def adopt(released: Path, target: Path) -> None:
    """The first format kept modules, scripts and data in one folder."""
    modules = site_packages(target)
    shutil.copytree(released, modules, dirs_exist_ok=True)
    for name in DATA_FOLDERS:
        if (modules / name).is_dir() and not (modules / name / "__init__.py").exists():
            shutil.copytree(modules / name, target / name)


def site_packages(target: Path) -> Path:
    return target / "lib" / Path(sysconfig.get_path("stdlib")).name / "site-packages"


def configure(target: Path) -> None:
    """The configured Python's own packages stay behind the declared ones."""
    own = site.getsitepackages([sys.prefix]) if sys.prefix != sys.base_prefix else []
    settings = {
        "home": getattr(sys, "_home", None) or os.path.dirname(os.path.realpath(sys.executable)),
        "include-system-site-packages": "true" if sys.base_prefix in site.PREFIXES else "false",
        "version": sys.version.split()[0],
    }
    (target / "pyvenv.cfg").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
    if lines := [f"import site; site.addsitedir({folder!a})\n" for folder in own if os.path.isdir(folder)]:
        (site_packages(target) / "~configured.pth").write_text("".join(lines))


def point_scripts_at(python: str, scripts: Path) -> None:
    shebang = os.fsencode(f"#!{python}\n")
    if len(shebang) > LONGEST_SHEBANG or shlex.quote(python) != python:
        shebang = os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n")
    for script in scripts.glob("*"):
        if script.is_file():
            with script.open("r+b") as file:
                if found := PYTHON_SHEBANG.match(file.read(8192)):
                    file.seek(found.end())
                    rest = file.read()
                    file.seek(0)
                    file.write(shebang + rest)
                    file.truncate()


def main() -> None:
    job = get_input()
    target = Path(job["target"])
    site_packages(target).mkdir(parents=True)
    if "released" in job:
        adopt(Path(job["released"]), target)
    else:
        install(job, target)
    configure(target)
    point_scripts_at(job["python"], target / "bin")


main()
