"""`slotrun e2b-key`, which needs no service."""

import os
import re

import pytest

from support import ORDINARY_UID, require_root, slotrun

# The folder $0 may lie in /tmp, and stays as it was.
NOEXEC_TMP = """
mount --bind "$0" "$0"; mount --rbind /tmp /tmp; mount -o remount,bind,noexec /tmp
cd /tmp; exec "$@"
"""


def with_a_store_of_sandboxes(state):
    """It may hold keys, so the command then loads SQLite."""
    (state / "e2b").mkdir(parents=True)
    (state / "e2b/e2b.db").touch()


def test_keys_are_made_where_tmp_is_noexec(folder):
    require_root()
    with_a_store_of_sandboxes(folder / "state")
    where = {"state": folder / "state", "prefix": ["unshare", "--mount", "sh", "-ec", NOEXEC_TMP, folder]}
    made = slotrun("e2b-key", "create", "ann", **where)
    assert re.fullmatch("e2b_[0-9a-f]{40}\n", made.stdout), made.stderr
    assert slotrun("e2b-key", "list", **where).stdout == "ann\n"


@pytest.mark.parametrize(("owner", "mode"), [(ORDINARY_UID, 0o755), (0, 0o770)])
def test_root_keeps_no_native_code_below_a_folder_that_an_account_can_write(folder, owner, mode):
    require_root()
    (above := folder / "above").mkdir()
    with_a_store_of_sandboxes(above / "state")
    os.chown(above, owner, ORDINARY_UID)
    above.chmod(mode)
    (state := folder / "link").symlink_to(above / "state")
    made = slotrun("e2b-key", "create", "ann", state=state, env={"XDG_CACHE_HOME": str(folder / "cache")})
    assert made.returncode == 0, made.stderr
    assert [library.relative_to(folder).parts[0] for library in folder.rglob("*.so")] == ["cache"]
