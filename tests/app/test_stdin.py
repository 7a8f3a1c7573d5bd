"""What is piped or typed to `slotrun run`."""

import hashlib
import json
import os
import select
import subprocess

import pytest

from support import HELPER_IMPORT, ORDINARY_UID, SLOTRUN, clean_env, new_folder, require_root, slotrun, write_files


@pytest.fixture(autouse=True)
def _as_root():
    require_root()


@pytest.mark.parametrize("uid", [None, ORDINARY_UID])
def test_piped_bytes_arrive_whole(uid):
    folder, content = new_folder(uid), b"\xef\xbb\xbfa\r\n" + os.urandom(5 << 20)
    digest = "import hashlib; set_output(hashlib.sha256(open('/dev/stdin', 'rb').read()).hexdigest())"
    try:
        write_files(folder, {"s/main.py": HELPER_IMPORT + digest, "data": content})
        with subprocess.Popen(["cat", folder / "data"], stdout=subprocess.PIPE) as cat:
            done = slotrun("run", "s/main.py", state=folder / "state", cwd=folder, uid=uid, stdin=cat.stdout)
    finally:
        subprocess.run(["rm", "-rf", folder], check=True)
    assert done.returncode == 0 and json.loads(done.stdout) == hashlib.sha256(content).hexdigest(), done.stderr


def test_an_endless_stdin_holds_up_neither_the_script_nor_its_timeout(folder):
    write_files(folder, {"s/main.py": "import time; print(input()); time.sleep(60)"})
    with subprocess.Popen(["yes", "Zoë"], stdout=subprocess.PIPE) as endless:
        done = slotrun("run", "s/main.py", "--timeout", 1, state=folder / "state", cwd=folder, stdin=endless.stdout)
    assert done.returncode == 124 and done.stderr.startswith("Zoë\n"), done.stderr


def test_a_breakpoint_is_reached_in_the_background_and_answered_in_the_foreground(folder):
    source = "import sys\ntotal = 41\nprint('own terminal:', sys.stdin.isatty())\nbreakpoint()\nset_output(total)"
    write_files(folder, {"s/main.py": HELPER_IMPORT + source})
    keyboard, terminal = os.openpty()
    lines = f"set -m; {SLOTRUN} run s/main.py >value & read -r; echo in front; fg"
    env = clean_env({"SLOTRUN_STATE_DIR": str(folder / "state")})
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    shown = b""

    def answer(prompt, typed):
        nonlocal shown
        while prompt not in shown:
            assert select.select([keyboard], [], [], 60)[0], shown
            shown += os.read(keyboard, 4096)
        os.write(keyboard, typed)

    with subprocess.Popen(["setsid", "--ctty", "bash", "-c", lines], cwd=folder, env=env, **streams) as shell:
        try:
            answer(b"(Pdb) ", b"\n")
            answer(b"in front", b"p total * 3\n")
            answer(b"123\r\n(Pdb) ", b"total += 1\ncontinue\n")
            assert shell.wait(60) == 0
        finally:
            os.close(terminal)
            os.close(keyboard)
    assert (folder / "value").read_text() == "42\n" and b"own terminal: False" in shown
