"""The browsers that are on PATH, driven by Playwright."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from . import require

PATIENCE_MS = 60_000
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def launched(name, home):
    """All that it writes goes into the folder `home`, and what it downloads into `Downloads` there."""
    program = shutil.which(name) or shutil.which(f"{name}-esr")
    require(program, f"{name} on PATH")
    options = {
        "executable_path": program,
        "downloads_path": home / "Downloads",
        "env": os.environ | {"HOME": str(home)},
    }
    with sync_playwright() as playwright:
        if name == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", **options)
        else:
            yield playwright.chromium.launch(args=QUIET, **options)


@contextlib.contextmanager
def watched_page(browser, server):
    """Whatever a test does, the page raises no error, breaks no policy, and keeps to its server and its headers."""
    home, faults, requests = f"http://127.0.0.1:{server.port}/", [], []

    def on_console(line):
        if line.type == "error" and "status of 4" not in line.text:
            faults.append(line)

    with browser.new_context(base_url=home) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", on_console)
        page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        yield page
        requests.append(page.url)
    assert faults == []
    assert [url for url in requests if not url.startswith(home) or server.token in url] == []
