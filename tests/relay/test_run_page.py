"""The run page, in the Chromium that is on PATH."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import Service, require, require_root
from support.model_server import ModelServer, Say
from support.relay_api import HOLD, RelayApi, new_relay
from support.relays import agent, branch, script, wait

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<script>document.title='x'</script><img src=x>"
DIGITS = "9223372036854775807"
SECRET = "hunter2-hunter2"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server():
    require_root()
    with ModelServer() as models, Service(env=models.env() | {"SECRET_PIN": SECRET}) as started:
        started.models = models
        yield started


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, server):
    """Whatever a test does, the page raises no error, breaks no policy, and keeps to its server and its headers."""
    home, faults, requests = f"http://127.0.0.1:{server.port}/", [], []
    with browser.new_context(base_url=home) as context:
        context.set_default_timeout(60_000)
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on(
            "console", lambda line: line.type == "error" and "status of 4" not in line.text and faults.append(line)
        )
        opened.on("request", lambda request: requests.append(request.url))
        yield opened
        requests.append(opened.url)
    assert faults == []
    assert [url for url in requests if not url.startswith(home) or server.token in url] == []


def sign_in(page, token):
    page.get_by_label("API token").fill(token)
    page.keyboard.press("Enter")


def press(page, control):
    """Reaches a control with Tab alone, and presses Enter."""
    expect(control).to_be_visible()
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {control}")


def node(page, title):
    return page.get_by_label("Graph").get_by_role("link", name=title)


def test_start_watch_fail_and_resume_by_keyboard(page, server):
    value = f"{{'n': get_input()['n'], 'html': {MARKUP!r}, 'pin': os.environ['SECRET_PIN']}}"
    prints = f"print('10%', '90%', 'done', sep=chr(13)); print({MARKUP!r}, os.environ['SECRET_PIN'])"
    relay = new_relay(
        server,
        script("work", prints + HOLD + f"set_output({value})", title=MARKUP),
        branch("pick", "{{input.to}}", {"ask": "ask", "skip": "other"}),
        script("other", "set_output(0)"),
        agent("ask", "About {{steps.work.output}}"),
        secrets=["PIN"],
        variables={"INPUT": f'{{"n": {DIGITS}, "to": "ask"}}'},
    )
    server.models.will(Say("no JSON " + MARKUP), Say(f'{{"answer": {DIGITS}}}'))
    page.goto("/")
    sign_in(page, "wrong")
    expect(page.get_by_text("did not accept that token")).to_be_visible()
    sign_in(page, server.token)
    press(page, page.get_by_role("navigation").get_by_role("link", name=relay.id))
    press(page, page.get_by_role("button", name="Start a run"))
    expect(page.get_by_label("Input")).to_have_value(re.compile(DIGITS))
    press(page, page.get_by_role("button", name="Start", exact=True))

    press(page, node(page, MARKUP))
    expect(page.get_by_label("Log")).to_have_text(f"done\n{MARKUP} ***\nholding")
    expect(node(page, MARKUP)).to_contain_text("Running")
    run = page.url.split("/")[-3]
    relay.as_user("default").let_go(run, "work")
    expect(page.get_by_label("Output")).to_have_text(f'{{ "n": {DIGITS}, "html": "{MARKUP}", "pin": "***" }}')
    expect(node(page, MARKUP)).to_be_focused()

    expect(node(page, "ask")).to_contain_text("Failed")
    expect(node(page, "other")).to_contain_text("Not taken")
    expect(page.locator(".edge.taken")).to_have_count(2)
    press(page, node(page, "ask"))
    details = page.get_by_label("Details")
    expect(details).to_contain_text("final agent response must be valid JSON")
    expect(details.locator(".turn").last).to_contain_text(f'About {{"html":"{MARKUP}","n":{DIGITS},"pin":"***"}}')
    assert SECRET not in page.content() and page.locator("main script, main img").count() == 0

    press(page, page.get_by_role("button", name="Resume"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")
    expect(details.get_by_role("button")).to_have_text([re.compile("Attempt 1Failed"), re.compile("2Completed")])
    for shown in [details, page.locator("main dl")]:
        expect(shown).to_contain_text("200 in (60 cached), 14 out, 2 calls")
    page.reload()
    expect(page.get_by_label("Output")).to_have_text(f'{{ "answer": {DIGITS} }}')
    press(page, details.get_by_role("button", name="Attempt 1"))
    expect(page.get_by_label("Log")).to_contain_text("no JSON " + MARKUP)


def test_an_operator_publishes_and_stops_anyones_run(page, server):
    relay = RelayApi(server, "commandes été #1").write(script("hold", HOLD))
    plan = relay.folder / "planning/plan.json"
    good = plan.read_text()
    plan.write_text(good.replace('"end"', '"nowhere"'))
    page.goto("/")
    sign_in(page, server.token)
    page.get_by_role("navigation").get_by_role("link", name=relay.id).click()
    expect(page.get_by_role("listitem").first).to_contain_text("nowhere")
    expect(page.get_by_role("button", name="Start a run")).to_be_disabled()
    plan.write_text(good)
    page.get_by_role("button", name="Publish").click()
    page.get_by_role("button", name="Start a run").click()
    page.get_by_label("Input").fill("{oops")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("The input is not JSON")
    page.keyboard.press("Escape")

    runs = {user: relay.as_user(user).start() for user in ("ann", "bo")}
    expect(page.get_by_role("table").locator("td:nth-child(3)")).to_have_text(["bo", "ann"])
    page.get_by_role("link", name=runs["ann"]).click()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Stopped")
    assert relay.as_user("bo").get(runs["bo"])["terminal"] is False
    assert relay.as_user("bo").ok("POST", f"/runs/{runs['bo']}/stop")["status"] == "stopped"
    page.goto(page.url + "0")
    expect(page.get_by_text("there is no such run")).to_be_visible()
    assert "default-src 'none'" in server.call("GET", "/").headers["Content-Security-Policy"]


def test_a_loops_items_are_paged_and_a_wait_is_answered(page, server):
    each = script("each", "print('item', get_item()); set_output(get_item())", for_each="{{input.rows}}")
    relay = new_relay(server, each, wait("ask", "Pay {{input.to}}?", output_schema={"type": "integer"}))
    run = relay.waiting({"rows": list(range(52)), "to": MARKUP})
    page.goto(f"#/{relay.id}/runs/{run}")
    sign_in(page, server.token)

    expect(node(page, "each")).to_contain_text("52 of 52")
    node(page, "each").click()
    page.get_by_role("button", name="Later items").click()
    page.get_by_role("link", name="Item 51").click()
    expect(page.get_by_label("Log")).to_have_text("item 51")

    question = page.get_by_role("form", name="Question")
    expect(question).to_contain_text(f"Pay {MARKUP}?")
    for typed, words in (("yes", "not JSON"), ('"yes"', "does not match output_schema"), (DIGITS, None)):
        question.get_by_label("Answer, as JSON").fill(typed)
        question.get_by_role("button", name="Answer").click()
        if words:
            expect(question.get_by_role("alert")).to_contain_text(words)
    expect(question).to_be_hidden()
    assert relay.end(run)["result"] == int(DIGITS)
