"""Results of 1 MB and 10 MB, over HTTP."""

from bench import medians, report
from bench.step import client
from support import HELPER_IMPORT, Service

ROW_BYTES = 100


def main():
    with Service() as service:
        row = f"{{'id': 12345, 'text': 'é' + 'x' * {ROW_BYTES - 25}}}"
        steps = {
            size: client(service, f"{HELPER_IMPORT}set_output([{row}] * {size * 10**6 // ROW_BYTES})")
            for size in (1, 10)
        }
        median = medians(steps, 15, warm_up=10)
        report("a 1 MB result", median[1])
        report("a 10 MB result", median[10], median[1], of="1 MB", at_most=10)
