"""A sandbox's way out: slirp4netns behind a packet filter.

The filter lies in the sandbox's network namespace. That belongs to the host's user namespace, so root in the sandbox
can neither read nor change it, and the host's own firewall stays as it is.
"""

from __future__ import annotations

import ipaddress
import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .. import kernel, wire
from ..wire import Refusal
from . import tools
from .groups import Groups
from .ranges import Ranges, blocks

RESOLVER = "10.0.2.3"
_SECONDS_TO_FILTER = 20
# Where the agent takes connections for the service. Root in the sandbox may connect there too, and gains nothing.
_PROXY_PORT = 49985
# slirp's own network, whose addresses stand for the host even where the operator opens a block around them.
_STAND_INS = "10.0.2.0/24"


class Rules(NamedTuple):
    allow: list[str]
    deny: list[str]
    # The TCP ports whose connections go to the service, which judges them by name.
    proxied: Sequence[int] = ()
    # Whether names are looked up even though all addresses are denied.
    names: bool = False

    @staticmethod
    def parse(message: Any) -> Rules:
        allow, deny = (blocks(wire.field(message, key, list)) for key in ("allow", "deny"))
        proxied = [port for port in (80, 443) if port in message.get("proxied", ())]
        return Rules(allow, deny, proxied, message.get("names") is True)

    @property
    def closed(self) -> bool:
        return "0.0.0.0/0" in self.deny and not self.allow and not self.names


def host_addresses() -> list[str]:
    """Everything that this namespace delivers to itself, from its routing table."""
    found, address = set(), ""
    for line in kernel.read_file("/proc/thread-self/net/fib_trie").decode().splitlines():
        if leaf := re.search(r"\|-- (\S+)", line):
            address = leaf[1]
        elif route := re.search(r"(/\d+) \w+ (LOCAL|BROADCAST)", line):
            found.add(address + route[1])
    return sorted(found)


def _filter(rules: Rules, ranges: Ranges, host: list[str]) -> str:
    def to(listed: list[str], verdict: str, port: int = 0) -> str:
        merged = ipaddress.collapse_addresses(ipaddress.IPv4Network(block, False) for block in listed)
        only = f"meta l4proto {{ tcp, udp }} th dport {port} " if port else ""
        return "".join(f"ip daddr {block} {only}{verdict}\n" for block in merged)

    # slirp asks the host's name server from outside the filter, so that one may have any address.
    resolver = "" if "0.0.0.0/0" in rules.deny and not rules.names else to([RESOLVER], "accept", 53)
    # What the operator opened returns, to meet the sandbox's own rules.
    opened = "".join(to([block], "return", port) for block, port in ranges.opened)
    turns = "".join(f"tcp dport {port} redirect to :{_PROXY_PORT}\n" for port in rules.proxied)
    proxy = (
        turns
        and f"chain turn {{\ntype nat hook output priority -100\noif lo return\nmeta nfproto ipv6 return\n{turns}}}\n"
    )
    return (
        "table inet slotrun\ndelete table inet slotrun\ntable inet slotrun {\n"
        "chain refuse { meta l4proto tcp reject with tcp reset; reject; }\n"
        f"chain private {{\n{opened}goto refuse\n}}\n{proxy}"
        "chain out {\ntype filter hook output priority 0\noif lo accept\nmeta nfproto ipv6 goto refuse\n"
        + resolver
        # A packet that was turned still shows its first way out.
        + (turns and to(["127.0.0.1"], "accept", _PROXY_PORT))
        + to([_STAND_INS, *ranges.local, *host], "goto refuse")
        + to(ranges.private, "jump private")
        + to(rules.allow, "accept")
        + to(rules.deny, "goto refuse")
        + "}\n}\n"
    )


def begin_filtering(namespace: int, rules: Rules, ranges: Ranges, host: list[str]) -> subprocess.Popen[bytes]:
    """Replaces the rules in one step. They cut connections that are open, too."""
    with kernel.closing(kernel.file_in_memory("rules")) as source:
        os.pwrite(source, _filter(rules, ranges, host).encode(), 0)
        return subprocess.Popen(
            [tools.find("nft"), "-f", f"/proc/self/fd/{source}"],
            pass_fds=[source],
            stderr=subprocess.PIPE,
            env=tools.ENVIRONMENT,
            preexec_fn=lambda: kernel.setns(namespace, kernel.CLONE_NEWNET),
        )


def finish_filtering(nft: subprocess.Popen[bytes]) -> None:
    try:
        complaint = nft.communicate(timeout=_SECONDS_TO_FILTER)[1].decode(errors="replace")
    except subprocess.TimeoutExpired:
        nft.kill()
        nft.wait()
        complaint = f"nft did not finish in {_SECONDS_TO_FILTER} seconds"
    if nft.returncode:
        raise Refusal("unavailable", f"cannot filter the sandbox's network; it needs nf_tables: {complaint}")


def begin_forwarding(namespace: int, groups: Groups) -> int:
    """Starts slirp4netns. Returns a pipe for `finish_forwarding`."""
    ready, tell = os.pipe()
    options = ["--configure", "--mtu=65520", "--disable-host-loopback", "--enable-sandbox", "--enable-seccomp"]
    where = [f"--ready-fd={tell}", "--netns-type=path", f"/proc/self/fd/{namespace}", "tap0"]
    program = tools.find("slirp4netns")
    if os.fork() == 0:
        try:
            os.setsid()
            groups.join()
            _hide_host_files()
            for descriptor in (0, 1, 2):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            kernel.close_all_but(namespace, tell)
            os.set_inheritable(namespace, True)
            os.set_inheritable(tell, True)
            os.execve(program, ["slirp4netns", *options, *where], {})
        finally:
            os._exit(1)
    os.close(tell)
    return ready


def is_forwarding(agent: int) -> bool:
    """The device lasts as long as slirp4netns does."""
    return b"tap0:" in kernel.read_file(f"/proc/{agent}/net/dev")


def end_forwarding(groups: Groups) -> None:
    """Of a sandbox's processes, only slirp4netns lies outside its pid namespace."""
    outside = os.readlink("/proc/self/ns/pid")
    for pid in groups.processes():
        with suppress(FileNotFoundError, ProcessLookupError):
            if os.readlink(f"/proc/{pid}/ns/pid") == outside:
                groups.kill(pid)


def _hide_host_files() -> None:
    """slirp4netns keeps /etc and /run in its own confinement, and it parses what sandboxes send."""
    resolvers = b""
    with suppress(OSError):
        resolvers = kernel.read_file("/etc/resolv.conf")
    tools.private_mounts()
    for folder in ("/etc", "/run"):
        kernel.mount("tmpfs", folder, "tmpfs", options="mode=755,size=64k")
    tools.write("/etc/resolv.conf", resolvers)


def finish_forwarding(ready: int) -> None:
    with kernel.closing(ready):
        if not os.read(ready, 1):
            raise Refusal("unavailable", "slirp4netns did not start; check that /dev/net/tun exists")
