"""Builds the templates that come with Slotrun, from the package sources that the host is set up to use."""

from __future__ import annotations

import configparser
import fcntl
import glob
import hashlib
import os
import re
import shutil
from contextlib import suppress
from typing import NamedTuple

from .. import kernel
from . import tools
from .tools import Progress

BASE, INTERPRETER = "base", "code-interpreter-v1"
HELPER_FOLDER = "/run/slotrun/python"


class _Addition(NamedTuple):
    """One layer on top of the template `below`. `libraries` is a file of pinned requirements beside this one."""

    below: str
    packages: str
    libraries: str = ""


# Raise it when a recipe changes in a way that the lists below do not show.
_REVISION = 1
_DEBIAN_PACKAGES = (
    "sudo,python3,python-is-python3,python3-pip,python3-venv,python3-dev,git,gh,curl,wget,ca-certificates,procps,"
    "netbase,iproute2,socat,jq,less,unzip,xz-utils,gcc,g++,make,nodejs,npm,yarnpkg"
)
_ADDITIONS = {
    INTERPRETER: _Addition(BASE, "fonts-noto-cjk node-typescript", "interpreter-libraries.txt"),
    "code-interpreter-full": _Addition(INTERPRETER, "r-base-core r-recommended r-cran-jsonlite default-jdk-headless"),
    "image-tools": _Addition(BASE, "skopeo umoci"),
}
BUILT_IN = (BASE, *_ADDITIONS)
# These are built when they are first asked for.
ON_DEMAND = set(_ADDITIONS) - {INTERPRETER}
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_PIP_SETTINGS = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "/root/.pip/pip.conf", "/root/.config/pip/pip.conf")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


def layers_of(template: str) -> list[str]:
    """The names of its layers, lowest first. A name changes with its recipe."""
    if template == BASE:
        return [_named(BASE, _REVISION, _DEBIAN_PACKAGES, _host_release(), os.uname().machine)]
    addition = _ADDITIONS[template]
    lower = layers_of(addition.below)
    return [*lower, _named(template, lower, addition.packages, _libraries(addition))]


def _libraries(addition: _Addition) -> bytes:
    return kernel.read_file(f"{os.path.dirname(__file__)}/{addition.libraries}") if addition.libraries else b""


def below(template: str) -> str | None:
    return _ADDITIONS[template].below if template in _ADDITIONS else None


def _named(kind: str, *recipe: object) -> str:
    return f"{kind}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


def build(cache: str, template: str, progress: Progress) -> str:
    """Returns the folder of the template's top layer in the cache, which is built unless it is there."""
    layers = [f"{cache}/{name}" for name in layers_of(template)]
    if (lower := below(template)) and not os.path.isdir(layers[-1]):
        build(cache, lower, progress)
    os.makedirs(os.path.dirname(cache), 0o755, exist_ok=True)
    # The layers hold real setuid-root programs.
    os.makedirs(cache, 0o700, exist_ok=True)
    with kernel.closing(os.open(cache, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)) as lock:
        if os.fstat(lock).st_uid != 0 or os.fstat(lock).st_mode & 0o077:
            raise OSError(f"{cache} must belong to root and have mode 0700; remove it")
        if os.path.isdir(layers[-1]):
            return layers[-1]
        progress(f"building the {template} template, once; this takes a few minutes")
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.isdir(layers[-1]):
            draft = f"{cache}/draft"
            tools.remove_tree(draft)
            os.mkdir(draft, 0o755)
            if template == BASE:
                _build_base(draft, progress)
            else:
                _build_addition(draft, layers[:-1], _ADDITIONS[template], progress)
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


def _host_apt_settings() -> list[str]:
    """Proxies and logins serve a build alone. They stay out of its result."""
    settings = [line for line in tools.run("apt-config", "dump", "Acquire").splitlines() if "IndexTargets" not in line]
    return [*settings, 'APT::Sandbox::User "root";', 'Acquire::Languages "none";']


def _build_base(draft: str, progress: Progress) -> None:
    root, sources = f"{draft}/root", _host_sources()
    mmdebstrap = tools.find("mmdebstrap")
    settings = _host_apt_settings()
    settings += ['Dir::Etc::netrc "/etc/apt/auth.conf";', 'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";']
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
    # Node.js has a list of authorities of its own.
    tools.write(
        f"{root}/etc/profile.d/slotrun.sh", f'export NODE_EXTRA_CA_CERTS="${{NODE_EXTRA_CA_CERTS-{_BUNDLE}}}"\n'
    )
    script = "ln -s /usr/bin/yarnpkg /usr/local/bin/yarn\n"
    script += "useradd --uid 1000 --user-group --groups sudo --create-home --shell /bin/bash user\n"
    script += "chmod 755 /home/user; update-ca-certificates >/dev/null; chown -hR user:user /usr/local"
    _isolated('chroot "$1" sh -euc "$2"', root, script, progress=progress)


def _host_pip_settings() -> configparser.RawConfigParser:
    settings = configparser.RawConfigParser()
    settings.read(_PIP_SETTINGS, encoding="utf-8")
    return settings


_INSTALL_IN_OVERLAY = """
cd "$1"; packages=$2; shift 2; mkdir root work merged; lower=
for layer; do mkdir "lower$#"; mount --bind "$layer" "lower$#"; lower="lower$#${lower:+:$lower}"; shift; done
mount -t overlay -o "lowerdir=$lower,upperdir=root,workdir=work,index=off,metacopy=off" overlay merged
mount -t tmpfs tmpfs merged/tmp; cp settings/* merged/tmp; chown 1000 merged/tmp/*
mount --rbind /dev merged/dev; mount -t proc proc merged/proc
for file in /etc/resolv.conf /etc/hosts; do
  [ ! -e $file ] || { touch merged$file; mount --bind $file merged$file; }
done
for folder in /var/lib/apt/lists /var/cache/apt; do mount -t tmpfs tmpfs merged$folder; done
apt() { DEBIAN_FRONTEND=noninteractive chroot merged apt-get -q -c /tmp/apt.conf "$@"; }
apt update
apt install -y --no-install-recommends $packages
[ -s merged/tmp/libraries.txt ] || exit 0
as_user() { HOME=/home/user PIP_CONFIG_FILE=/tmp/pip.conf chroot --userspec=1000:1000 merged "$@"; }
as_user pip install --cert /tmp/ca.crt --no-cache-dir --only-binary :all: --progress-bar off --no-compile --no-deps \\
  -r /tmp/libraries.txt
# Half of pip's compiling would go into the packages' own tests. Like pip, this bears a file that does not compile.
as_user python3 -m compileall -qq -j0 -x /tests/ /usr/local/lib || true
as_user python3 -c 'import matplotlib.pyplot'
"""


def _build_addition(draft: str, lower: list[str], addition: _Addition, progress: Progress) -> None:
    folder, pip, apt = f"{draft}/settings", _host_pip_settings(), _host_apt_settings()
    os.mkdir(folder, 0o700)
    with open(f"{folder}/pip.conf", "w", encoding="utf-8") as file:
        pip.write(file)
    trusted = pip.get("global", "cert", fallback=_BUNDLE)
    shutil.copyfile(trusted if os.path.isfile(trusted) else lower[0] + _BUNDLE, f"{folder}/ca.crt")
    tools.write(f"{folder}/libraries.txt", _libraries(addition))
    logins = glob.glob("/etc/apt/auth.conf") + glob.glob("/etc/apt/auth.conf.d/*.conf")
    tools.write(f"{folder}/auth.conf", b"\n".join(map(kernel.read_file, logins)))
    apt.append('Dir::Etc::netrc "/tmp/auth.conf";')
    if sources := _host_sources():
        tools.write(f"{folder}/sources.list", "\n".join(sources) + "\n")
        apt.append('Dir::Etc::sourcelist "/tmp/sources.list";')
    tools.write(f"{folder}/apt.conf", "\n".join(apt) + "\n")
    told = ("Setting up", "Collecting", "Succ")
    _isolated(
        _INSTALL_IN_OVERLAY,
        draft,
        addition.packages,
        *lower,
        progress=lambda line: progress(line.split(" (from")[0]) if line.startswith(told) else None,
    )
