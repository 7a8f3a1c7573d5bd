"""`slotrun e2b-key`, which needs no service."""

import re

from support import require_root, slotrun

# Nothing is mounted over: the state folder and the checkout may lie there.
NOEXEC_TMP = 'mount --rbind /tmp /tmp && mount -o remount,bind,noexec /tmp && mount --bind "$0" "$0" && ' + (
    'mount -o remount,bind,exec "$0" && exec "$@"'
)


def test_keys_are_made_where_tmp_is_noexec(folder):
    require_root()
    prefix = ["unshare", "--mount", "sh", "-c", NOEXEC_TMP, folder]
    made = slotrun("e2b-key", "create", "ann", state=folder / "state", prefix=prefix, cwd="/tmp")
    assert re.fullmatch("e2b_[0-9a-f]{40}\n", made.stdout), made.stderr
    assert slotrun("e2b-key", "list", state=folder / "state", prefix=prefix, cwd="/tmp").stdout == "ann\n"
