"""The confined side of an installation. Each task fills the folder `target`, which the service then copies."""

from __future__ import annotations

import os
import py_compile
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
FONT_HOOK = "_slotrun_fonts"
PYTHON_SHEBANG = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!(?!/usr/bin/env)/\S*/python[^/\s]*\n")

Job = dict[str, Any]


def install(job: Job, target: Path, *more: str) -> None:
    check_hashes(job, target, *more)
    # A virtualenv's own Python would run the packages' .pth files while it compiles them.
    require(uv(job, "install", "--compile-bytecode", f"--prefix={target}", "--requirements=requirements.txt", *more))
    finish(job, target)


def check_hashes(job: Job, target: Path, *more: str) -> None:
    if Path(job["given"], "hashed.txt").exists():
        call = (
            "install",
            "--dry-run",
            "--require-hashes",
            f"--prefix={target.with_name('dry')}",
            "--requirements=hashed.txt",
        )
        require(uv(job, *call, *more, constraints="hashed-constraints.txt"))


def install_wheels(job: Job, target: Path) -> None:
    """Runs no build code, and refuses where that may have cost a version: uv then settles for an older wheel."""
    install(job, target, "--no-build")
    names = Path(job["written"], "names.txt")
    names.write_text("".join(info.name.split("-")[0] + "\n" for info in site_packages(target).glob("*.dist-info")))

    def newest(*more: str) -> bytes:
        # With --no-deps, uv reads only the indexes' lists, and builds nothing.
        call = ("compile", "--no-deps", "--no-header", "--no-annotate", "requirements.txt", str(names), *more)
        answer = uv(job, *call, "--offline", quietly=True)
        return (answer if answer.returncode == 0 else require(uv(job, *call))).stdout

    if newest() != newest("--no-build"):
        sys.exit("a newer version has no wheel")


def adopt(job: Job, target: Path) -> None:
    """The first format kept modules, scripts and data in one folder."""
    modules = shutil.copytree(job["modules"], site_packages(target))
    for name in DATA_FOLDERS:
        if (modules / name).is_dir() and not (modules / name / "__init__.py").exists():
            shutil.copytree(modules / name, target / name)
    finish(job, target)


def resolve(job: Job, target: Path) -> None:
    check_hashes(job, target)
    call = ("compile", "--generate-hashes", "--no-header", "--no-annotate", "--no-strip-extras", "requirements.txt")
    (target / "lock.txt").write_bytes(require(uv(job, *call)).stdout)


def list_fonts(job: Job, target: Path) -> None:
    python = f"{job['environment']}/bin/python3"
    sys.exit(subprocess.call([python, "-I", "-c", f"import {FONT_HOOK}; {FONT_HOOK}.make_list({str(target)!a})"]))


def uv(
    job: Job, verb: str, *more: str, quietly: bool = False, constraints: str = "constraints.txt"
) -> subprocess.CompletedProcess[bytes]:
    written = Path(job["written"])
    (written / "tmp").mkdir(exist_ok=True)
    # The service copies the files, which changes their times. Nothing changes them after that.
    environment = dict(os.environ, TMPDIR=str(written / "tmp"), PYC_INVALIDATION_MODE="UNCHECKED_HASH")
    del environment["PYTHONPATH"]
    command = [
        job["uv"],
        "pip",
        verb,
        "--color=never",
        "--no-progress",
        "--config-file=uv.toml",
        "--no-python-downloads",
    ]
    command += [f"--python={sys.executable}", f"--cache-dir={written / 'cache'}", f"--constraints={constraints}"]
    # uv refuses the two together, and --no-build says more.
    builds = "--no-build" not in (*job["arguments"], *more)
    command += [argument for argument in job["arguments"] if builds or not argument.startswith("--only-binary")]
    # With --quiet, `compile` would print nothing.
    command += ["--quiet"] if verb == "install" else []
    errors = subprocess.DEVNULL if quietly else None
    return subprocess.run([*command, *more], cwd=job["given"], env=environment, stdout=subprocess.PIPE, stderr=errors)


def require(answer: subprocess.CompletedProcess[bytes]) -> subprocess.CompletedProcess[bytes]:
    if answer.returncode:
        sys.exit(answer.returncode)
    return answer


def finish(job: Job, target: Path) -> None:
    modules = site_packages(target)
    modules.mkdir(parents=True, exist_ok=True)
    configure(target)
    point_scripts_at(job["python"], target / "bin")
    if (modules / "matplotlib/font_manager.py").is_file():
        hook = modules / f"{FONT_HOOK}.py"
        hook.write_text(job["font_hook"])
        py_compile.compile(str(hook), invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
        hook.with_suffix(".pth").write_text(f"import {FONT_HOOK}\n")
        # Its folder tells the service to run `list_fonts`.
        (target / "var/cache/matplotlib").mkdir(parents=True, exist_ok=True)
        (target / "var/cache/matplotlib/sources.json").write_text("null")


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
    target.mkdir()
    tasks = {task.__name__: task for task in (install, install_wheels, adopt, resolve, list_fonts)}
    tasks[job["task"]](job, target)


main()
