"""A step's own network beside `--egress host`, against a server in another namespace."""

import json
import statistics
import subprocess

from bench import interleave, medians, report
from bench.step import WARM_UP_CALLS, client
from support import HELPER_IMPORT, PYTHON, Service
from support.world import FAR, World

PORT, DOWNLOAD_MIB, CONNECTIONS = 7100, 1024, 200
# It sends as many MiB as a client asks for.
SERVER = f"""
import socket
server, chunk = socket.create_server(("", {PORT}), backlog=1024), bytes(1 << 20)
print(flush=True)
while True:
    with server.accept()[0] as peer:
        for _ in range(int(peer.recv(9) or 0)):
            peer.sendall(chunk)
"""
TIMED = f"""{HELPER_IMPORT}import socket, time
def connect(host):
    start = time.perf_counter()
    socket.create_connection((host, {PORT}), 30).close()
    return (time.perf_counter() - start) * 1000
"""
DOWNLOAD = f"""{TIMED}
peer, room, start = socket.create_connection(("{FAR}", {PORT})), bytearray(1 << 20), time.perf_counter()
peer.sendall(b"{DOWNLOAD_MIB}")
assert sum(iter(lambda: peer.recv_into(room), 0)) == {DOWNLOAD_MIB} << 20
set_output([{DOWNLOAD_MIB} / (time.perf_counter() - start)])
"""


def measured_inside(services, source, rounds):
    """The median of all the figures that a step gives, on each service in turn."""
    figures = {name: [] for name in services}

    def step(name, service):
        folder = service.workspace({"main.py": source})
        return lambda: figures[name].append(service.execute(folder).output)

    interleave({name: step(name, service) for name, service in services.items()}, rounds, warm_up=4)
    return {name: statistics.median(one for run in runs[4:] for one in run) for name, runs in figures.items()}


def compare(name, figures, unit="ms", **target):
    report(f"{name}, --egress host", figures["host"], unit=unit)
    report(name, figures["own"], figures["host"], unit=unit, of="that", **target)


def compare_times(name, times, most_added=None):
    compare(name, times, at_most=most_added and round(1 + most_added / times["host"], 3))


def main():
    with World() as world, Service() as own, Service("--egress", "host") as shared:
        services = {"own": own, "host": shared}
        with world.far_away():
            server = subprocess.Popen([PYTHON, "-c", SERVER], stdout=subprocess.PIPE)
        try:
            server.stdout.readline()
            small = medians({name: client(service) for name, service in services.items()}, 300, WARM_UP_CALLS)
            compare_times("a warm step", small, most_added=1)
            for name, host, count, most_added in (
                ("a connection", FAR, CONNECTIONS, 0.5),
                ("a step's first connection", FAR, 1, None),
                ("a look-up and a connection", "api.example.com", CONNECTIONS, None),
            ):
                source = f"{TIMED}set_output([connect({json.dumps(host)}) for _ in range({count})])"
                compare_times(name, measured_inside(services, source, 5 if count > 1 else 50), most_added)
            compare("a download", measured_inside(services, DOWNLOAD, 7), unit="MiB/s", at_least=0.5)
        finally:
            server.kill()
            server.communicate()
