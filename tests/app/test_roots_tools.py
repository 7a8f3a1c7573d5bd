"""Tools in root's cache that another user could have put there."""

import os
import subprocess

import pytest

from support import ORDINARY_UID, ROOT, require_root


@pytest.fixture
def with_tools(tmp_path):
    require_root()
    (tmp_path / "packages").mkdir()
    os.chown(tmp_path / "packages", ORDINARY_UID, -1)
    jdk = tmp_path / "jdk/lib/jvm"
    (jdk / "bin").mkdir(parents=True)
    (jdk / "bin/only-here").touch(0o755)
    (jdk / "release").write_text('JAVA_VERSION="25.0.1"\n')
    start = f"root={ROOT}; . $root/bin/lib/tools.sh; shared_tools={tmp_path} own_tools={tmp_path}; "
    return lambda line: subprocess.run(["sh", "-c", start + line], capture_output=True, text=True)


@pytest.mark.parametrize("taken", [".", "jdk"])
def test_they_are_neither_run_nor_built_with(with_tools, tmp_path, taken):
    assert with_tools("require_roots_tools && find_java only-here").returncode == 0
    os.chown(tmp_path / taken, ORDINARY_UID, -1)
    assert "is not root's" in with_tools("require_roots_tools").stderr
    assert with_tools("find_java only-here").returncode == 1
