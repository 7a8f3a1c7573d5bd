"""Runs scenarios.py with one Python client, `sync` or `async`, and prints a report as JSON.

The report holds the client's exports and operations, and for each scenario its failure and the operations that
returned in it. The clients' behaviour is not changed: their methods are only observed.
"""

import asyncio
import contextlib
import contextvars
import functools
import importlib
import inspect
import json
import os
import re
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import e2b
import e2b_code_interpreter

ASYNC = sys.argv[1] == "async"
API = os.environ["E2B_API_URL"]
CA_CONTEXT = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
AT_ONCE = 4

used = contextvars.ContextVar("used")
sandboxes = contextvars.ContextVar("sandboxes")
sleep = asyncio.sleep if ASYNC else time.sleep

HELPERS = """
import traceback

async def until(read, holds):
    deadline = time.monotonic() + 60
    while not holds(value := await read()):
        assert time.monotonic() < deadline, f"still {value}"
        await sleep(0.05)

async def run(scenario):
    used.set(set())
    sandboxes.set([])
    try:
        await scenario()
        return {"used": sorted(used.get())}
    except Exception:
        return {"failure": traceback.format_exc()}
    finally:
        for sandbox in sandboxes.get():
            await sandbox.kill()

async def later(value):
    return (await value) if inspect.isawaitable(value) else value
"""


def load(source, name, namespace):
    text = source if ASYNC else re.sub(r"\b(async |await |Async(?=[A-Z]))", "", source)
    exec(compile(text, name, "exec"), namespace)
    return namespace


def made(sandbox):
    sandboxes.get().append(sandbox)
    return sandbox


def resolvable(sandbox, port):
    """Returns the port's host, after putting its name in this mount namespace's own hosts file."""
    host = sandbox.get_host(port)
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"127.0.0.1 {host.split(':')[0]}\n")
    return host


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), f"{text!r} is not in {error!r}"
        used.get().add(kind.__name__)
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def observed(function, operation):
    def note(result):
        used.get(set()).add(operation)
        return result

    async def note_later(pending):
        return note(await pending)

    @functools.wraps(function)
    def wrapper(*arguments, **options):
        result = function(*arguments, **options)
        return note_later(result) if inspect.iscoroutine(result) else note(result)

    return wrapper


class Observer:
    """Stands in for any kind of method: static, class, instance, or the clients' own that are two of those."""

    def __init__(self, method, operation):
        self._method, self._operation = method, operation

    def __get__(self, instance, owner):
        return observed(self._method.__get__(instance, owner), self._operation)


def observe_all():
    prefix, package = ("Async", "e2b.sandbox_async") if ASYNC else ("", "e2b.sandbox_sync")
    names = ("Sandbox", "CommandHandle", "WatchHandle", "SandboxPaginator", "SnapshotPaginator", "Volume", "Template")
    classes = {name: getattr(e2b, prefix + name) for name in names}
    parts = {"Filesystem": "filesystem.filesystem", "Commands": "commands.command", "Pty": "commands.pty", "Git": "git"}
    classes |= {name: getattr(importlib.import_module(f"{package}.{module}"), name) for name, module in parts.items()}
    classes["Interpreter"] = getattr(e2b_code_interpreter, prefix + "Sandbox")
    operations = []
    for label, kind in classes.items():
        for name in vars(kind) if label == "Interpreter" else dir(kind):
            if not name.startswith("_") and callable(getattr(kind, name)):
                operations.append(f"{label}.{name}")
                setattr(kind, name, Observer(inspect.getattr_static(kind, name), operations[-1]))
    return sorted(operations)


def main():
    sys.modules["drive"] = sys.modules["__main__"]
    run = load(HELPERS, "helpers", globals())["run"]
    operations = observe_all()
    source = Path(__file__).with_name("scenarios.py")
    found = load(source.read_text(), str(source), {})
    scenarios = {
        name[5:]: one for name, one in found.items() if name.startswith("test_") and re.search(sys.argv[2], name)
    }

    async def run_async():
        turn = asyncio.Semaphore(AT_ONCE)

        async def in_turn(scenario):
            async with turn:
                return await run(scenario)

        return await asyncio.gather(*map(in_turn, scenarios.values()))

    results = asyncio.run(run_async()) if ASYNC else list(ThreadPoolExecutor(AT_ONCE).map(run, scenarios.values()))
    exports = {*e2b.__all__, *(name for name in vars(e2b_code_interpreter) if name[0].isupper())}
    report = {
        "exports": sorted(exports),
        "operations": operations,
        "scenarios": dict(zip(scenarios, results, strict=True)),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
