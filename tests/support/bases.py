"""Waits for bases, and reads what the service says of them."""

import re

from . import wait_until


def metric(service, name):
    found = re.search(rf"^{re.escape(name)} (\S+)$", service.call("GET", "/metrics").raw.decode(), re.MULTILINE)
    return float(found[1]) if found else 0


def until_settled(run):
    """Repeats a step until its base is there, or is known not to come. Returns that reply's data."""

    def settled():
        data = run().data
        return data["base"].get("reason") not in ("first_run", "building") and data

    return wait_until(settled, "a base to be made", 90, pause=0.2)
