"""Builds the two templates that come with Slotrun, from the package sources that the host is set up to use."""

from __future__ import annotations

import configparser
import fcntl
import glob
import hashlib
import os
import re
import shutil
from contextlib import suppress

from .. import kernel
from . import tools
from .tools import Progress

BASE, INTERPRETER = "base", "code-interpreter-v1"
HELPER_FOLDER = "/run/slotrun/python"

# Raise it when a recipe changes in a way that the lists below do not show.
_REVISION = 1
_DEBIAN_PACKAGES = (
    "sudo,python3,python-is-python3,python3-pip,python3-venv,git,curl,ca-certificates,procps,netbase,nodejs"
)
_PYTHON_PACKAGES = ["ipython>=8,<10", "matplotlib-inline", "pandas>=2,<4", "matplotlib>=3.8,<4"]
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_PIP_SETTINGS = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/root/.pip/pip.conf", "/root/.config/pip/pip.conf")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


def layers_of(template: str) -> list[str]:
    """The names of its layers, lowest first. A name changes with its recipe."""
    base = _named("base", _REVISION, _DEBIAN_PACKAGES, _host_release(), os.uname().machine)
    return [base] if template == BASE else [base, _named("interpreter", base, _PYTHON_PACKAGES)]


def _named(kind: str, *recipe: object) -> str:
    return f"{kind}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


def build(cache: str, template: str, progress: Progress) -> str:
    """Returns the folder of the template's top layer in the cache, which is built unless it is there."""
    layers = [f"{cache}/{name}" for name in layers_of(template)]
    os.makedirs(os.path.dirname(cache), 0o755, exist_ok=True)
    # The layers hold real setuid-root programs.
    os.makedirs(cache, 0o700, exist_ok=True)
    with kernel.closing(os.open(cache, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)) as lock:
        if os.fstat(lock).st_uid != 0 or os.fstat(lock).st_mode & 0o077:
            raise OSError(f"{cache} must belong to root and have mode 0700; remove it")
        if os.path.isdir(layers[-1]):
            return layers[-1]
        progress(f"building the {template} template, once; this takes a minute or two")
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.isdir(layers[-1]):
            draft = f"{cache}/draft"
            tools.remove_tree(draft)
            os.mkdir(draft, 0o755)
            if template == BASE:
                _build_base(draft, progress)
            else:
                _build_interpreter(draft, layers[0], progress)
            tools.run("sync", "--file-system", draft)
            os.rename(f"{draft}/root", layers[-1])
            tools.remove_tree(draft)
    return layers[-1]


def _isolated(script: str, *arguments: str, progress: Progress) -> None:
    """Runs a script whose mounts and processes all end with it, and with this process."""
    command = ["--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-euc", script, "-", *arguments]
    tools.run("unshare", *command, progress=progress)


def _host_release() -> str:
    with suppress(OSError):
        if found := re.search(r'^VERSION_CODENAME="?(\w+)', kernel.read_file("/etc/os-release").decode(), re.M):
            return found[1]
    return "stable"


def _host_sources() -> list[str]:
    """The host's apt sources for its own release. With none, mmdebstrap picks Debian's."""
    if not shutil.which("apt-get", path=tools.PATH):
        return []
    release = _host_release()
    entry = "deb $(REPO_URI) $(RELEASE) $(COMPONENT)"
    listed = tools.run("apt-get", "indextargets", "--no-release-info", "--format", entry, "Created-By: Packages")
    wanted = re.compile(rf"deb \S+ {release}(-updates|-security)? (main|universe)")
    return list(dict.fromkeys(line for line in listed.splitlines() if wanted.fullmatch(line)))


def _build_base(draft: str, progress: Progress) -> None:
    root, sources = f"{draft}/root", _host_sources()
    mmdebstrap = tools.find("mmdebstrap")
    # Proxies and logins serve the build alone. They are taken out of the result below.
    settings = [line for line in tools.run("apt-config", "dump", "Acquire").splitlines() if "IndexTargets" not in line]
    settings += ['Dir::Etc::netrc "/etc/apt/auth.conf";', 'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";']
    settings += ['APT::Sandbox::User "root";', 'Acquire::Languages "none";']
    tools.write(f"{draft}/apt.conf", "\n".join(settings) + "\n", 0o600)
    _isolated(
        'exec "$@"',
        mmdebstrap,
        "--mode=root",
        "--variant=minbase",
        f"--include={_DEBIAN_PACKAGES}",
        f"--aptopt={draft}/apt.conf",
        "--keyring=/usr/share/keyrings",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale")),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        _host_release() if sources else "stable",
        root,
        *sources,
        progress=lambda line: progress(line[3:]) if line.startswith("I: ") else None,
    )
    os.unlink(f"{root}/etc/apt/apt.conf.d/99mmdebstrap")
    for path in glob.glob(f"{glob.escape(root)}/etc/apt/sources.list"):
        tools.write(path, _CREDENTIALS.sub("", kernel.read_file(path).decode()))
    checks = [line for line in settings if line.startswith("Acquire::Check-")]
    tools.write(f"{root}/etc/apt/apt.conf.d/90slotrun", "".join(line + "\n" for line in checks))
    _furnish(root, progress)


def _furnish(root: str, progress: Progress) -> None:
    """What programs that were written for E2B assume."""
    for certificate in glob.glob("/usr/local/share/ca-certificates/**/*.crt", recursive=True):
        shutil.copy(certificate, f"{root}/usr/local/share/ca-certificates/")
    index = _host_pip_settings().get("global", "index-url", fallback="")
    own_index = f"index-url = {index}\n" if index and not _CREDENTIALS.search(index) else ""
    tools.write(f"{root}/etc/pip.conf", f"[global]\nbreak-system-packages = true\ncert = {_BUNDLE}\n{own_index}")
    tools.write(f"{root}/etc/sudoers.d/user", "user ALL=(ALL:ALL) NOPASSWD: ALL\n", 0o440)
    tools.write(f"{root}/usr/lib/python3/dist-packages/slotrun.pth", HELPER_FOLDER + "\n")
    script = "useradd --uid 1000 --user-group --groups sudo --create-home --shell /bin/bash user\n"
    script += "chmod 755 /home/user; update-ca-certificates >/dev/null; chown -R user:user /usr/local"
    _isolated('chroot "$1" sh -euc "$2"', root, script, progress=progress)


def _host_pip_settings() -> configparser.RawConfigParser:
    settings = configparser.RawConfigParser()
    settings.read(_PIP_SETTINGS, encoding="utf-8")
    return settings


_INSTALL_IN_OVERLAY = """
cd "$1"; mkdir root work merged lower; mount --bind "$2" lower; shift 2
mount -t overlay -o lowerdir=lower,upperdir=root,workdir=work,index=off,metacopy=off overlay merged
mount -t tmpfs tmpfs merged/tmp; cp pip.conf ca.crt merged/tmp; chown 1000 merged/tmp/*
mount --rbind /dev merged/dev; mount -t proc proc merged/proc
for file in /etc/resolv.conf /etc/hosts; do
  [ ! -e $file ] || { touch merged$file; mount --bind $file merged$file; }
done
as_user() { HOME=/home/user PIP_CONFIG_FILE=/tmp/pip.conf chroot --userspec=1000:1000 merged "$@"; }
as_user pip install --cert /tmp/ca.crt --no-cache-dir --only-binary :all: --progress-bar off --no-compile "$@"
# Half of pip's compiling would go into the packages' own tests. Like pip, this bears a file that does not compile.
as_user python3 -m compileall -qq -x /tests/ /usr/local/lib || true
as_user python3 -c 'import matplotlib.pyplot'
"""


def _build_interpreter(draft: str, base: str, progress: Progress) -> None:
    settings = _host_pip_settings()
    with open(f"{draft}/pip.conf", "w", encoding="utf-8") as file:
        settings.write(file)
    trusted = settings.get("global", "cert", fallback=_BUNDLE)
    shutil.copyfile(trusted if os.path.isfile(trusted) else base + _BUNDLE, f"{draft}/ca.crt")
    _isolated(
        _INSTALL_IN_OVERLAY,
        draft,
        base,
        *_PYTHON_PACKAGES,
        progress=lambda line: progress(line.split(" (from")[0]) if line.startswith(("Collecting", "Succ")) else None,
    )
