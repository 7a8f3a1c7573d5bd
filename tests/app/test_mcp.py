"""`/mcp`, through the official client. test_call_examples.py has `slotrun mcp`."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

from support import HELPER_IMPORT, wait_until
from support.assistants import converse, over_http
from support.relay_api import new_relay
from support.relays import script, write_files


def call(service, tool, user="ann", **arguments):
    return converse(over_http(service, user), lambda client: client.call_tool(tool, arguments))


def rpc(service, message, **headers):
    return service.call("POST", "/mcp", message, headers=headers, user="raw")


def tool_call(source, **more):
    params = {"name": "run_python", "arguments": {"source": source, **more}}
    return {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}


def test_it_takes_the_token_and_answers_what_is_no_message(service):
    assert rpc(service, tool_call("pass"), **{"X-Workspace-Token": None}).status == 401
    assert service.call("GET", "/mcp").status == 405
    assert [rpc(service, body).json["error"]["code"] for body in (b"{", b"{}", {"id": 1, "method": "none"})] == [
        -32700,
        -32600,
        -32601,
    ]


def test_run_python_gives_the_reply_as_data_and_as_text(service):
    source = HELPER_IMPORT + "print('x' * 99_000); open('a.png', 'w').write('no image'); set_output(get_input())"
    value = {"n": 10**30, "none": None}
    result = call(service, "run_python", source=source, input=value)
    (text,) = result.content
    assert not result.is_error and result.structured_content["files"] == {"a.png": "bm8gaW1hZ2U="}
    assert (result.structured_content["output"], len(result.structured_content["stdout"])) == (value, 99_001)
    assert json.loads(text.text)["output"] == value and len(text.text) < 31_000
    failed, refused = call(service, "run_python", source="1 / 0"), call(service, "run_python", code="1")
    assert failed.is_error and failed.structured_content["error"]["type"] == "ZeroDivisionError"
    assert refused.is_error and "no field 'code'" in refused.content[0].text


def test_a_model_cannot_open_a_private_address(service):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"import socket; socket.create_connection(('127.0.0.1', {listener.getsockname()[1]}))"
        for host in ("127.0.0.1", "localhost", "127.0.0.0/8"):
            assert "only public hosts" in call(service, "run_python", source=source, allow_hosts=[host]).content[0].text
        wide = call(service, "run_python", source=source, allow_hosts=["*", "0.0.0.0/0"])
        assert wide.structured_content["exit_code"] == 1


def test_a_cancelled_call_ends_and_only_in_its_own_session(service):
    waits = tool_call("import time; time.sleep(600)")
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
    with ThreadPoolExecutor() as pool:
        calls = {name: pool.submit(rpc, service, waits, **{"Mcp-Session-Id": name}) for name in "ab"}
        for name in "ab":
            assert not calls[name].done()
            wait_until(
                lambda name=name: rpc(service, cancel, **{"Mcp-Session-Id": name}) and calls[name].done(), pause=0.1
            )
            assert calls[name].result().json["result"]["isError"]


def test_published_functions_are_tools_and_the_guidance_is_a_resource(service):
    def publish(code, *functions):
        relay = new_relay(service, script("a", code), variables={"INPUT": '{"grams": 120}'}, publish=False)
        manifest = json.loads((relay.folder / "workflow.json").read_text())
        manifest["schedules"] = [{"kind": "function", "enabled": True, "function": one} for one in functions]
        write_files(relay.folder, {"workflow.json": manifest})
        relay.publish()
        return relay

    inputs = [{"name": "zone", "type": "string", "required": True}]
    quote = {"name": "quote", "description": "Prices a parcel.", "inputs": inputs}
    closed = {"name": "refund", "allowed_callers": [{"type": "user", "id": "bo"}]}
    echoes = publish("set_output(get_input())", quote, closed, {"name": "twin"})
    fails = publish("raise ValueError('no stock')", {"name": "twin"})

    async def look(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
        return tools, (await client.read_resource(min(uris))).contents[0].text

    tools, guidance = converse(over_http(service, "ann"), look)
    assert {"run_python", "quote", f"{echoes.id}__twin", f"{fails.id}__twin"} <= set(tools) and "refund" not in tools
    fields = {"grams": {"examples": [120]}, "zone": {"type": "string"}}
    assert tools["quote"].input_schema == {"type": "object", "properties": fields, "required": ["zone"]}
    assert guidance == service.call("GET", "/api/guidance/builder").raw.decode()

    quoted = call(service, "quote", zone="B", grams=10**30).structured_content
    assert quoted["result"] == {"zone": "B", "grams": 10**30} == echoes.as_user("ann").get(quoted["run_id"])["result"]
    failed = call(service, f"{fails.id}__twin")
    assert failed.is_error and "no stock" in failed.content[0].text
    refund = tool_call("") | {"params": {"name": "refund"}}
    assert "no tool 'refund'" in rpc(service, refund).json["error"]["message"]


def test_a_caller_who_stops_waiting_learns_that_the_run_goes_on(service):
    relay = new_relay(service, script("a", "import time; time.sleep(600)"))
    tools = rpc(service, {"id": 1, "method": "tools/list"}).json["result"]["tools"]
    (name,) = [tool["name"] for tool in tools if f"({relay.id})" in tool["description"]]
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(rpc, service, tool_call("") | {"params": {"name": name}})
        wait_until(lambda: rpc(service, cancel) and waiting.done(), pause=0.1)
    fields = waiting.result().json["result"]["structuredContent"]
    assert relay.as_user("raw").ok("POST", f"/runs/{fields['run_id']}/stop")["status"] == "stopped"
    assert "the run goes on" in fields["error"]
