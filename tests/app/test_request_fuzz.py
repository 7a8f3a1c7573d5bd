"""The launcher's request parser either returns a sound request or refuses."""

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import ROOT

sys.path.insert(0, str(ROOT / "build/slotrun/lib/python"))
from slotrun_launcher import wire

GOLDEN = (ROOT / "runner/core/src/test/resources/slot-request-v1.json").read_bytes()
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("/.a\0\n:=é\ud800", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("/a=", max_size=2), inner, max_size=2),
    max_leaves=4,
)


def check(payload):
    try:
        request = wire.parse_request(wire.parse_message(payload))
    except wire.Refusal:
        return
    paths = [request.cwd, *request.links, *(grant.path for grant in request.grants)]
    texts = [*paths, request.name, *request.env, *request.env.values(), *(w for c in request.calls for w in c.argv)]
    assert all(type(text) is str and "\0" not in text for text in texts)
    assert all(path.startswith("/") and ".." not in path.split("/") for path in paths)
    assert type(request.uid) is int and request.calls and not set(request.name) & set(":\n")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_the_golden_request_parses():
    request = wire.parse_request(wire.parse_message(GOLDEN))
    assert [(grant.path, grant.writable) for grant in request.grants] == [("/docs/w", True), ("/docs/w/key", False)]


@settings(max_examples=1500)
@given(st.integers(0, len(list(places(json.loads(GOLDEN)))) - 1), anything)
def test_any_value_in_any_place(index, value):
    message = json.loads(GOLDEN)
    holder, key = list(places(message))[index]
    holder[key] = value
    check(json.dumps(message).encode())


@settings(max_examples=1000)
@given(st.integers(0, len(GOLDEN)), st.integers(0, 8), st.binary(max_size=8))
def test_any_damage_to_the_bytes(at, cut, inserted):
    check(GOLDEN[:at] + inserted + GOLDEN[at + cut :])


@pytest.mark.parametrize("payload", [b"[" * 100_000, b'{"version":' + b"9" * 100_000 + b"}", b""], ids=range(3))
def test_extremes_are_refused(payload):
    with pytest.raises(wire.Refusal):
        wire.parse_request(wire.parse_message(payload))
