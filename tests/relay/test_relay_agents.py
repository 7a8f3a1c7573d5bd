import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.model_server import KEY, Hang, Refuse, Say
from support.relays import agent, branch, only_run, script, write_relay

PROVIDERS = ["openai", "anthropic"]
AWKWARD = 'it\'s "quoted" $0 \\1 \\\\ $(touch x) `id` {{input}} {{steps.echo.output}} %s <é😀>\n'
BIG_ID = 9223372036854775809


def test_data_stays_data_through_a_script_a_branch_and_a_prompt(cli, models, tmp_path):
    folder = write_relay(
        tmp_path / "r",
        script("echo", "set_output(json.loads(os.environ['VAR_INPUT']))"),
        branch("by-text", "{{steps.echo.output.text}}", {AWKWARD: "by-id", "": "wrong"}),
        branch("by-id", "{{steps.echo.output.id}}", {str(BIG_ID): "ask", str(BIG_ID - 1): "wrong"}),
        script("wrong", "raise SystemExit('took the wrong route')"),
        agent("ask", "[{{steps.echo.output.text}}] {{ steps.echo.output.more }} \\{{input}}", system="Id {{input.id}}"),
    )
    given = {"text": AWKWARD, "id": BIG_ID, "more": {"z": 2.0, "a": [BIG_ID, None]}}
    models.will(f" {json.dumps(given)}\n")
    assert cli.result("relay", "run", folder, "--input", json.dumps(given), env=models.env()) == given
    (request,) = models.requests
    assert request.system == f"Id {BIG_ID}"
    assert request.turns == [("user", f'[{AWKWARD}] {{"a":[{BIG_ID},null],"z":2}} {{{{input}}}}')]
    assert json.loads((only_run(folder) / "execution/ask/result.json").read_text()) == given


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_agent_takes_turns_and_calls_tools(cli, models, tmp_path, provider):
    look_up = """
        params = json.loads(os.environ["STEP_PARAMS_JSON"])
        assert not any("API_KEY" in name for name in os.environ)
        if params["id"] == 0:
            set_output("never seen"); raise KeyError("no such order")
        set_output([params, get_output("first")])
    """
    by_file = "open(os.environ['STEP_OUTPUT_DIR'] + '/route_result.json', 'w').write(os.environ['STEP_PARAMS_JSON'])"
    parameters = {"id": {"type": "integer", "required": True}, "unit": {"enum": ["kg", "lb"], "default": "kg"}}
    schema = {
        "type": "object",
        "properties": {"n": {"$ref": "#/$defs/n"}},
        "$defs": {"n": {"type": "integer", "minimum": 1}},
    }
    tools = [
        script("Look-Up", look_up, description="Finds an order", script_parameters=parameters),
        script("by-file", by_file, script_parameters_schema=schema),
    ]
    llm = {"provider": provider, "model_id": "chosen", "options": {"temperature": 0.25, "max_tokens": 77}}
    folder = write_relay(
        tmp_path / "r",
        script("first", "set_output('earlier')"),
        agent("ask", "Think.", "Now answer.", tools=tools),
        files={"planning/step_config.json": {"steps": [{"id": "ask", "agent_configs": {"execution_llm": llm}}]}},
    )
    calls = [
        ("look_up", {"id": BIG_ID}),
        ("by_file", {"n": 2.0}),
        ("look_up", {"id": 0}),
        ("by_file", {"n": 0}),
        ("x", {}),
    ]
    models.will(Say(calls=calls), "Some prose.", '{"ok": true}')
    assert cli.result("relay", "run", folder, env=models.env()) == {"ok": True}

    first, _, last = models.requests
    assert first.provider == provider
    assert KEY in first.headers["authorization" if provider == "openai" else "x-api-key"]
    assert [first.body[key] for key in ["model", "temperature", "max_tokens"]] == ["chosen", 0.25, 77]
    declared = [tool.get("function", tool) for tool in first.body["tools"]]
    assert [(tool["name"], tool["description"]) for tool in declared] == [
        ("look_up", "Finds an order"),
        ("by_file", "by-file"),
    ]
    assert declared[1]["parameters" if provider == "openai" else "input_schema"] == schema
    assert [text for role, text in last.turns if role == "tool"] == [
        f'[{{"id":{BIG_ID},"unit":"kg"}},"earlier"]',
        '{"n":2}',
        "Error: exited with code 1: KeyError: 'no such order'",
        "Error: the arguments do not fit the tool: $.n: must have a minimum value of 1",
        "Error: there is no tool 'x'; the tools are [look_up, by_file]",
    ]
    assert last.turns[0] == ("user", "Think.")
    assert last.turns[-2:] == [("assistant", "Some prose."), ("user", "Now answer.")]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_bad_reply_is_asked_for_again_with_its_error_and_never_passed_on(cli, models, tmp_path, provider):
    folder = write_relay(
        tmp_path / "r",
        agent("ask", "Count.", retry={"max_attempts": 5, "backoff_seconds": 0}, output_schema={"type": "integer"}),
        agent("once", "Repeat {{steps.ask.output}}."),
    )
    busy = Refuse(429 if provider == "openai" else 529, headers={"Retry-After": 1})
    models.will(
        "Sure! 1",
        "Here:\n```json\n2\n```",
        '"3"',
        Say("4", cut_off=True),
        busy,
        Refuse(500, headers={"retry-after-ms": 5}),
        "<think>Is it 4?</think>\n```json\n5\n```",
        "5 5",
    )
    failed = cli.run("relay", "run", folder, env=models.env(provider))
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "node 'once' failed: final agent response must be valid JSON" in failed.stderr
    assert not (only_run(folder) / "execution/once/result.json").exists()

    prompts = [text for request in models.requests for _, text in request.turns]
    assert len(prompts) == 8 and prompts[0] == "Count." and prompts[7] == "Repeat 5."
    for prompt, error in zip(prompts[1:5], ["valid JSON", "code fence", "integer expected", "cut off"], strict=True):
        assert prompt.startswith("Count.") and error in prompt
    assert models.requests[5].time - models.requests[4].time >= 1


def test_provider_failures_are_retried_only_where_that_can_help(cli, models, tmp_path):
    retry = {"max_attempts": 9, "backoff_seconds": 0}
    folder = write_relay(
        tmp_path / "r", agent("warm-up", "Hi."), agent("ask", "Hello.", retry=retry, timeout_seconds=8)
    )
    models.will("0", Hang(), Refuse(503, f"down for {KEY}"), {"not": "a reply"}, Refuse(401, f"bad key {KEY}"))
    failed = cli.run("relay", "run", folder, env=models.env())
    for expected in [
        "timed out after 8 s",
        "cannot read the answer of openai",
        "node 'ask' failed: openai answered 401: bad key ***; check OPENAI_API_KEY",
    ]:
        assert expected in failed.stderr
    assert len(models.requests) == 5
    assert "openai answered 503: down for ***; asking again in" in (only_run(folder) / "logs/ask/2.log").read_text()

    models.will(Refuse(429, "no credit", code="insufficient_quota"))
    assert "openai answered 429: no credit" in cli.run("relay", "resume", folder, env=models.env()).stderr
    assert len(models.requests) == 6
    unset = cli.run("relay", "resume", folder, env={**models.env(), "SLOTRUN_MODEL": ""})
    assert "node 'ask' failed: no model is chosen; set SLOTRUN_MODEL" in unset.stderr


def test_a_proxy_is_given_its_password_for_a_tunnel(cli, tmp_path):
    logins = []

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            logins.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(407)
            self.send_header("Proxy-Authenticate", 'Basic realm="office"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        # The name is the proxy's to look up, and should that fail, there is only loopback to find.
        (tmp_path / "hosts").write_text("127.0.0.1 localhost models.test\n")
        target = f"models.test:{proxy.server_port}"
        env = {
            "SLOTRUN_MODEL": "openai:m",
            "OPENAI_BASE_URL": f"https://{target}/v1",
            "https_proxy": f"http://ada:open-sesame@127.0.0.1:{proxy.server_port}",
            "no_proxy": "other.test",
            "JAVA_TOOL_OPTIONS": f"-Djdk.net.hosts.file={tmp_path / 'hosts'}",
        }
        failed = cli.run("relay", "run", write_relay(tmp_path / "r", agent("ask", "Hi.")), env=env)
        proxy.shutdown()
    assert logins == [(target, None), (target, "Basic YWRhOm9wZW4tc2VzYW1l")], failed.stderr
    assert "the proxy in https_proxy" in failed.stderr and "open-sesame" not in failed.stderr


def test_secrets_are_masked_wherever_they_are_shown_and_stay_true_in_values(cli, models, tmp_path):
    token, pem = "tok-9f8e7d6c5b4a", "BEGIN KEY\nMIIEvQIBADAN\nBgkqhkiG9w0B"
    drip = """
        for letter in os.environ["SECRET_TOKEN"]:
            os.write(1, letter.encode()); time.sleep(0.005)
        print(os.environ["SECRET_PEM"], repr(os.environ["SECRET_PEM"]))
        set_output(os.environ["SECRET_TOKEN"])
    """
    folder = write_relay(
        tmp_path / "r",
        script("drip", drip),
        agent("ask", "Use {{steps.drip.output}}"),
        script("fail", "print('got', get_output('ask')); raise ValueError(get_output('drip'))"),
        secrets=["TOKEN", "PEM"],
    )
    missing = cli.run("relay", "run", folder, env={**models.env(), "SECRET_TOKEN": token})
    assert missing.returncode == 2 and "set SECRET_PEM" in missing.stderr

    models.will(json.dumps(token))
    failed = cli.run("relay", "run", folder, env={**models.env(), "SECRET_TOKEN": token, "SECRET_PEM": pem})
    assert "got ***" in failed.stderr and "ValueError: ***" in failed.stderr
    assert models.requests[0].turns == [("user", f"Use {token}")]
    run = only_run(folder)
    assert (run / "execution/drip/result.json").read_text() == json.dumps(token)
    assert (run / "logs/drip/1.log").read_text() == "*** '***'\n"
    with closing(sqlite3.connect(cli.state_dir / "relays/runs.db")) as store:
        # The only other text in the store is a copy of each small value, which stays true as result.json does.
        said = store.execute("SELECT prompt, error FROM attempts UNION ALL SELECT error, NULL FROM runs").fetchall()
    stored = b"".join(file.read_bytes() for file in run.glob("logs/*/*")) + repr(said).encode()
    assert b'"messages":["Use ***"]' in stored
    for secret in [token, *pem.splitlines()]:
        assert secret.encode() not in stored + failed.stderr.encode()
