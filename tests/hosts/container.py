"""Builds deploy/Containerfile with buildah, on a base image that is made here and not pulled."""

import tempfile
from pathlib import Path

from support import ROOT

from . import CACHE, run
from .disks import bootstrap

# So that the build trusts the mirrors that this machine does, and downloads no library twice.
_LENT = ["/usr/local/share/ca-certificates:ro", f"{Path.home()}/.m2:O"]


def add_image(root):
    """Leaves it as `slotrun` among the images of the guest's root user."""
    base = CACHE / "hosts/trixie-base.tar"
    if not base.exists():
        bootstrap("trixie", base.with_suffix(".draft.tar"))
        base.with_suffix(".draft.tar").rename(base)
    with tempfile.TemporaryDirectory(dir=base.parent) as work:
        buildah = ["buildah", "--storage-driver=overlay", f"--root={work}/images", f"--runroot={work}/run"]
        run(*buildah, "from", "--name=base", "scratch")
        run(*buildah, "add", "--quiet", "base", base)
        run(*buildah, "commit", "--quiet", "--rm", "base", "docker.io/library/debian:13-slim")
        volumes = [f"--volume={path}:{path}:{how}" for path, how in (lent.split(":") for lent in _LENT)]
        build = ["build", "--quiet", "--pull-never", "--isolation=chroot"]
        build += ["--env=PIP_CERT=/etc/ssl/certs/ca-certificates.crt"]
        run(*buildah, *build, *volumes, "-f", "deploy/Containerfile", "-t", "slotrun", ".", cwd=ROOT)
        guests = f"overlay@{root}/var/lib/containers/storage+{work}/guest"
        run(*buildah, "push", "--quiet", "slotrun", f"containers-storage:[{guests}]localhost/slotrun:latest")
