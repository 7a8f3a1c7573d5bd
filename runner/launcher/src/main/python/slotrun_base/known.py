"""What well-known modules do at import that leaves nothing a script could rely on, or that a repair puts right."""

from __future__ import annotations

import os
import site
import sys
import time
from collections.abc import Callable
from typing import Any

_RANDOM = ("draws ",)
_CLOCK = ("reads the clock",)
# By module, the beginnings of its acts' names. Add one only after reading what the module does with it.
_HARMLESS: dict[str, tuple[str, ...]] = {
    "<start-up>": ("changes sys.path", "changes builtins."),
    # Each of these is repaired below, or seeds itself again after a fork.
    "random": _RANDOM,
    "numpy.random.mtrand": _RANDOM,
    "logging": _CLOCK,
    "urllib3.util.connection": ("uses a socket",),
    "multiprocessing.process": (*_RANDOM, "reads its working folder"),
    # They learn the time zone's names, or the century of a two-digit year.
    "_strptime": _CLOCK,
    "pandas._libs.tslibs.strptime": _CLOCK,
    "dateutil.parser._parser": _CLOCK,
    # It teaches `typing` the defaults of type variables, and leaves every other case as it was.
    "typing_extensions": ("changes typing.",),
    # Seeds of hash tables, and keys that only have to differ within one process.
    "pydantic_core._pydantic_core": _RANDOM,
    "jiter.jiter": _RANDOM,
    "lxml.etree": _RANDOM,
    "opentelemetry.context": _RANDOM,
    "opentelemetry.trace.propagation": _RANDOM,
    "openai.lib.bedrock": _RANDOM,
    # It makes and removes a semaphore, to learn whether there are any.
    "joblib._multiprocessing_helpers": (
        *_RANDOM,
        "reads its process id",
        "reads path:/dev/shm",
        "changes f",
        "shares m",
    ),
    # For a comment in generated code, examples in docstrings, and defaults that every caller overrides.
    "numpy.f2py.rules": _CLOCK,
    "scipy.stats._new_distributions": _RANDOM,
    "sklearn.ensemble._hist_gradient_boosting.splitting": _RANDOM,
    "sklearn.ensemble._hist_gradient_boosting.grower": _RANDOM,
    # Their allocators' own. jemalloc does without its thread after a fork.
    "pyarrow.lib": (*_RANDOM, *_CLOCK, "leaves a thread"),
    # Its OpenSSL notes the pid, to seed itself again in any other.
    "pyarrow._azurefs": ("reads its process id",),
    "_duckdb": (*_CLOCK, "imports __main__", "looks into __main__"),
}


def is_harmless(module: str, act: str, loaded: set[str]) -> bool:
    # pydantic seeds its hash tables when the first model is defined, in whichever module that is.
    if act == "draws 64 random bytes" and "pydantic_core._pydantic_core" in loaded:
        return True
    return act.startswith(_HARMLESS.get(module, ()))


def _restart_logging(logging: Any) -> None:
    logging._startTime = time.time_ns() if isinstance(logging._startTime, int) else time.time()


def _renew_process(process: Any) -> None:
    process.current_process().authkey = os.urandom(32)
    sys.modules["__mp_main__"] = sys.modules["__main__"]
    try:
        process.ORIGINAL_DIR = os.getcwd()
    except OSError:
        process.ORIGINAL_DIR = None


def _probe_ipv6(connection: Any) -> None:
    connection.HAS_IPV6 = connection._has_ipv6("::1")


def _set_user_base(sysconfig: Any) -> None:
    if sysconfig._CONFIG_VARS:
        sysconfig._CONFIG_VARS["userbase"] = site.getuserbase()


# Each runs when a step imports the module.
REPAIRS: dict[str, Callable[[Any], object]] = {
    "logging": _restart_logging,
    "multiprocessing.process": _renew_process,
    "numpy.random.mtrand": lambda generator: generator.seed(),
    "sysconfig": _set_user_base,
    "urllib3.util.connection": _probe_ipv6,
}
