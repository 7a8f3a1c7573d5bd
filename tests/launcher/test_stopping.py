"""A command that times out gets SIGTERM once, and two seconds, wherever Slotrun runs."""

import pytest

from support import require_root
from support.hosts import deployed, processes_naming

TIDIES = """
import signal, sys, time
got = []
signal.signal(signal.SIGTERM, lambda *_: got.append(1))
while not got:
    time.sleep(0.01)
time.sleep(0.4)
sys.stdout.write(f"tidied after {len(got)}\\n")
time.sleep(600)
"""


@pytest.mark.parametrize("kind", ["root", "container", "user"])
def test_every_process_may_tidy_up_and_is_then_killed(kind):
    require_root()
    with deployed(kind) as service:
        folder = service.workspace({"main.py": TIDIES})
        # The shell dies at once, and must not take the script with it.
        call = f"python3 {folder}/main.py"
        reply = service.execute(folder, f"setsid {call} & {call} & {call}; true", timeout=2)
        assert (reply.status, reply.data["stdout"]) == (408, "tidied after 1\n" * 3)
        assert 'main.py", line 6 in <module>' in reply.data["stderr"]
        assert not processes_naming(f"{folder}/main.py")
