"""Loops, waits and state where the service is not root, or has no mounts."""

import pytest

from support import require_root
from support.hosts import deployed
from support.relay_api import new_relay
from support.relays import script, wait

COUNT = """
    os.makedirs(own := os.environ["STEP_STATE_DIR"] + "/own", 0o700, exist_ok=True)
    marks = open(own + "/marks", "a")
    set_output([get_item(), marks.tell() + marks.write(".")])
"""
SHUT = "os.mkdir(os.environ['STEP_OUTPUT_DIR'] + '/shut', 0); set_output([get_output('each'), get_output('ask')])"


@pytest.mark.parametrize("kind", ["container", "user", "pair"])
def test_later_scripts_get_the_state_the_values_and_the_answer_whatever_modes_were_left(kind):
    require_root()
    with deployed(kind) as service:
        each = script("each", COUNT, keeps_state=True, for_each="{{input.rows}}")
        api = new_relay(service, each, wait("ask"), script("last", SHUT))
        for before in (0, 2):
            ended = api.answer(api.waiting({"rows": [7, 8]}), "ask", 1, "?wait=60").json
            assert ended.get("result") == [[[7, before + 1], [8, before + 2]], 1], ended
        assert api.call("DELETE", "/state").status == 204
