"""The wire contract of POST /api/execute."""

import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, Service, require_root, wait_until, write_files
from support.hosts import deployed, processes_naming, run_area, scratch_in

HEADERS = "POST /api/execute HTTP/1.1\r\nHost: localhost\r\nX-Workspace-Token: {}\r\nContent-Length: {}\r\n\r\n"
WRITE_PATH = "Invalid folder guard write path"


def test_the_readme_example_over_http(service):
    folder = service.workspace({"main.py": (ROOT / "examples/hello/main.py").read_text()})
    reply = service.execute(folder, env={"VAR_INPUT": '{"name":"world"}'}).json
    assert isinstance(reply["data"].pop("execution_time_ms"), int)
    assert reply == {
        "success": True,
        "message": "Command executed successfully",
        "data": {
            "stdout": "greeting world\n",
            "stderr": "",
            "exit_code": 0,
            "command": "python3 main.py",
            "engine": "warm",
            "base": {"used": True},
            "output": {"greeting": "Hello, world!"},
        },
    }


def test_a_failing_command_is_a_success_with_its_code(service):
    reply = service.shell("printf 'a\\377b'; kill -TERM $$")
    assert (reply.status, reply.json["success"]) == (200, True)
    assert (reply.data["exit_code"], reply.data["stdout"]) == (143, "a\ufffdb")


def test_a_timeout(service):
    reply = service.shell("echo so far; echo 1 > result.json; sleep 99", timeout=1)
    assert (reply.status, reply.json["message"]) == (408, "Command execution timed out")
    assert reply.json["error"] == "Command exceeded timeout of 1 seconds"
    assert (reply.data["exit_code"], reply.data["stdout"], reply.data["output"]) == (-1, "so far\n", 1)
    assert reply.data["stderr"].startswith("TIMEOUT: Command killed after 1 seconds")


@pytest.mark.parametrize("command", ["sh -c echo hi", "/bin/bash -c echo hi", "bash -c 'echo hi'", 'sh -c "echo hi"'])
def test_a_leading_shell_is_dropped_unless_a_quote_follows(service, command):
    assert service.shell(command).data["stdout"] == "hi\n"


def test_the_environment_is_the_base_and_the_allowed_names(service):
    extra = {"VAR_A": "x $(y) 'z'", "GIT_AUTHOR_NAME": "Zoë", "LD_PRELOAD": "x", "PATH": "x", "SECRET_B": None}
    reply = service.step("import os; set_output([dict(os.environ), os.umask(0)])", env=extra, unknown_field=1)
    env, umask = reply.output
    base = "HOME LANG LC_ALL PYTHONUNBUFFERED TMPDIR PATH PWD USER SHELL PIP_BREAK_SYSTEM_PACKAGES PYTHONPATH"
    assert set(env) == {*base.split(), "STEP_OUTPUT_DIR", "VAR_A", "GIT_AUTHOR_NAME"}
    assert (env["VAR_A"], env["GIT_AUTHOR_NAME"], umask) == (extra["VAR_A"], "Zoë", 0o007)
    assert reply.data["ignored_env"] == ["LD_PRELOAD", "PATH"]
    assert service.shell('test "$(id -un)" = "$USER" && id -un').data["stdout"].startswith("slot")


def test_granting_a_system_path_changes_nothing(service):
    guard = {"read_paths": ["/etc", "/usr/lib", "/dev/null", "/dev/urandom"]}
    data = service.shell("head -c 1 /dev/urandom > /dev/null && id -un", guard=guard).data
    assert data["stdout"].startswith("slot"), data


def test_the_sandbox_cache_persists_between_commands(service):
    folder = service.workspace()
    guard = {"write_paths": [str(folder), f"{folder.parent}/.sandbox-cache"]}
    site = "$(python3 -m site --user-site)"
    service.execute(folder, f'echo kept > "$HOME/f"; mkdir -p {site}; echo "X = 4" > {site}/mine.py', guard=guard)
    assert service.execute(folder, 'cat "$HOME/f"', guard=guard).data["stdout"] == "kept\n"
    assert service.execute(folder, "python3 -c 'import mine; print(mine.X)'", guard=guard).data["stdout"] == "4\n"


def test_paths_may_be_relative_missing_or_oddly_named(service):
    name = f"{secrets.token_hex(4)}/é $(x) 'q'"
    guard = {"enabled": True, "write_paths": [name + "/", name], "read_paths": ["absent", ""]}
    body = {"command": 'touch "$VAR_DIR/f"; ls', "folder_guard": guard, "timeout": None, "limits": None}
    reply = service.call("POST", "/api/execute", body | {"extra_env": {"VAR_DIR": name}})
    assert reply.data["stdout"] == "" and (service.docs / name / "f").exists()
    assert (service.docs / name).stat().st_mode & 0o7777 == 0o2770
    assert service.docs.stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    ("change", "status", "message", "named"),
    [
        ({"command": None}, 400, "Invalid request body", "command"),
        ({"command": 5}, 400, "Invalid request body", "command must be a string"),
        ({"command": " \n"}, 400, "Command is required", ""),
        ({"command": "a\0"}, 400, "Invalid request body", "NUL"),
        ({"command": "é" * 70_000}, 400, "Invalid request body", "131071"),
        ({"timeout": "5"}, 400, "Invalid request body", "timeout"),
        ({"engine": "fast"}, 400, "Invalid request body", "engine"),
        ({"limits": {"memory_mb": -1}}, 400, "Invalid request body", "memory_mb"),
        ({"extra_env": {"VAR_A": 1}}, 400, "Invalid request body", "extra_env.VAR_A"),
        ({"extra_env": {"VAR_A": "\0"}}, 400, "Invalid request body", "VAR_A holds a NUL"),
        ({"extra_env": {"VAR_A": "\ud800"}}, 400, "Invalid request body", "surrogate"),
        ({"extra_env": {"VAR_A=B": ""}}, 400, "Invalid request body", "holds ="),
        ({"extra_env": {"VAR_A": "x" * 131_072}}, 400, "Invalid request body", "128 KiB"),
        ({"extra_env": {f"VAR_{n}": "x" * 100_000 for n in range(20)}}, 400, "Invalid request body", "together"),
        ({"padding": "x" * (5 << 20)}, 413, "Request body too large", "4194304"),
        ({"working_directory": "../"}, 400, "Invalid working directory", "outside"),
        ({"working_directory": "to-etc"}, 400, "Invalid working directory", "outside"),
        ({"working_directory": "absent"}, 400, "Working directory does not exist", "absent"),
        ({"working_directory": "a\0"}, 400, "Invalid request body", "NUL"),
        (
            {"folder_guard": {"enabled": True, "write_paths": ["new", "/etc"]}},
            400,
            "Invalid folder guard write path",
            "/etc",
        ),
        (
            {"folder_guard": {"enabled": True, "write_paths": ["to-etc/x"]}},
            400,
            "Invalid folder guard write path",
            "outside",
        ),
        ({"folder_guard": {"enabled": True, "read_paths": [1]}}, 400, "Invalid request body", "read_paths"),
        ({"folder_guard": {"enabled": True, "write_paths": ["new", "x" * 256]}}, 400, "Invalid request body", "255"),
        ({"folder_guard": {"enabled": True, "read_paths": ["a/" * 1990] * 9}}, 400, "Invalid request body", "names"),
        ({"folder_guard": {"blocked_paths": ["k"]}}, 400, "Invalid request body", "not enabled"),
        ({"folder_guard": {"enabled": False, "write_paths": ["new"]}}, 400, "Invalid request body", "not enabled"),
        ({"folder_guard": {"enable": True}}, 400, "Invalid request body", "use folder_guard.enabled"),
        ({"folder_guard": {"enabled": True, "deny_netwrok": True}}, 400, "Invalid request body", ".deny_network"),
        ({"folder_guard": {"enabled": True, "blockedPaths": ["k"]}}, 400, "Invalid request body", ".blocked_paths"),
        ({"deny_network": True}, 400, "Invalid request body", "use folder_guard.deny_network"),
        ({"folder_gaurd": {}}, 400, "Invalid request body", "use folder_guard"),
        ({"timeout_seconds": 5}, 400, "Invalid request body", "use timeout"),
        ({"limit": {"cpus": 1}}, 400, "Invalid request body", "use limits"),
        ({"limits": {"memory": 64}}, 400, "Invalid request body", "memory_mb"),
        ({"folder_guard": {"enabled": True, "write_paths": [".relay_runs/x"]}}, 400, WRITE_PATH, "the runs in"),
        ({"folder_guard": None}, 403, "Commands without a folder guard are not available on this server", "guard"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_cause_and_writes_nothing(service, change, status, message, named):
    if not (service.docs / "to-etc").is_symlink():
        (service.docs / "to-etc").symlink_to("/etc")
    body = {"command": "true", "folder_guard": {"enabled": True, "write_paths": ["new"]}} | change
    reply = service.call("POST", "/api/execute", body)
    assert (reply.status, reply.json["success"], reply.json["message"]) == (status, False, message)
    assert named in reply.json["error"] and "data" not in reply.json
    assert not (service.docs / "new").exists()


def test_the_other_fields_of_the_agentworks_client_are_accepted(service):
    guard = {"enforcement_mode": "strict", "browser_session": "b", "deny_netwrok": None}
    assert service.shell("true", guard=guard, args=[], log_file="", db_read_snapshot=False).status == 200


@pytest.mark.parametrize("body", [b"", b"[]", b'{"command":', b'{"command":"a"} x', b"[" * 100_000, b'{"a":' * 5000])
def test_a_body_that_is_not_one_object(service, body):
    reply = service.call("POST", "/api/execute", body)
    assert (reply.status, reply.json["message"]) == (400, "Invalid request body")


def test_the_token_and_the_user_id(service):
    body = service.request(service.workspace(), "true")

    def status(path="/api/execute", **headers):
        return service.call("POST", path, body, headers={k.replace("_", "-"): v for k, v in headers.items()}).status

    assert status(X_Workspace_Token=None, Authorization=f"Bearer {service.token}", X_User_ID=None) == 200
    assert [status(X_Workspace_Token=token) for token in (None, "", "wrong", service.token + "0")] == [401] * 4
    assert {status(path, X_Workspace_Token=None) for path in ("/x/../api/execute", "/%61pi/execute")} <= {400, 401}
    assert [status(X_User_ID=user) for user in ("a b", "../x", "", "a" * 129)] == [400] * 4
    denied = service.call("GET", "/api/absent", headers={"X-Workspace-Token": None})
    assert denied.json == {"error": "workspace execution authorization required"}
    assert service.call("GET", "/api/execute").status == 405
    assert service.call("HEAD", "/health", headers={"X-Workspace-Token": None}).status == 200


def test_with_no_token_set_one_is_made_and_kept():
    require_root()
    with Service(env={"WORKSPACE_API_TOKEN": ""}) as service:
        file = service.state / "token"
        assert file.stat().st_mode & 0o777 == 0o600 and str(file) in service.log.read_text()
        assert service.shell("true").status == 401
        service.token = file.read_text().strip()
        uid = service.shell("id -u", user="second").data["stdout"]
        service.stop()
        service.start()
        assert service.shell("id -u", user="third").data["stdout"] != uid
        assert service.shell("id -u", user="second").data["stdout"] == uid
        assert service.token not in service.log.read_text()


def test_no_token_refuses_what_a_browser_would_send():
    require_root()
    with Service("--no-token", "--slots", "off") as service:
        body = service.request(service.workspace(), "id -u")
        sent = [{"X-Workspace-Token": None}, {"Origin": "http://localhost"}, {"Host": "127.0.0.1.example.org"}]
        assert [service.call("POST", "/api/execute", body, headers=each).status for each in sent] == [200, 403, 403]
        assert b"was altered" in service.call("GET", "/downloads/a/b", headers=sent[2]).raw
        assert b"loopback Host" in service.call("GET", "/downloads/../api/artifacts", headers=sent[2]).raw
        assert {service.shell("id -u", user=user).data["stdout"] for user in "ab"} == {"50001\n"}


def test_a_client_that_leaves_cancels_its_command(service):
    mark = f"9{secrets.randbelow(10**9)}"
    area = run_area(service)
    before = set(scratch_in(area))
    connection = service.connect()
    body = json.dumps(service.request(service.workspace(), f"sleep {mark}"))
    connection.request("POST", "/api/execute", body, {"X-Workspace-Token": service.token})
    wait_until(lambda: processes_naming(mark))
    assert set(scratch_in(area)) - before
    connection.close()
    wait_until(lambda: not processes_naming(mark))
    wait_until(lambda: set(scratch_in(area)) <= before)


@pytest.mark.slow
def test_slow_clients_are_refused_while_others_are_served(service):
    def trickle(start):
        with socket.create_connection(("127.0.0.1", service.port), timeout=0.5) as client:
            client.sendall(start.encode())
            for _ in range(120):
                try:
                    return client.recv(4096) + client.recv(4096)
                except TimeoutError:
                    client.sendall(b"a")

    with ThreadPoolExecutor() as pool:
        slow = pool.map(trickle, ["POST /api/execute HTTP/1.1\r\nX-Slow: ", HEADERS.format(service.token, 9999)])
        assert service.step("set_output(1)").output == 1
        for reply in slow:
            assert reply.startswith(b"HTTP/1.1 400") and b"10 seconds" in reply


def test_replies_fit_the_openapi_file(service):
    from openapi_core import Config, OpenAPI  # slow, and every process collects this file
    from openapi_core.testing import MockRequest, MockResponse

    # Generators know a binary body as a string of that format, and this validator takes only text for a string.
    as_text = Config(extra_media_type_deserializers={"application/x-tar": lambda body, **_: body.decode("latin-1")})
    api = OpenAPI.from_file_path(str(ROOT / "docs/openapi.yaml"), as_text)
    folder = service.workspace()
    good = service.request(folder, "echo [1] > result.json", env={"X": ""}, limits={"tmp_mb": 1}, engine="cold")
    collecting = {"command": "mkdir t; touch t/a t/b", "collect_artifact": {"id": "spec", "path": f"{folder}/t"}}
    calls = [
        ("post", "/api/execute", good | collecting, {}, 200),
        ("post", "/api/execute", good | {"artifacts": [{"id": "spec"}]}, {}, 200),
        ("post", "/api/execute", good | {"artifacts": [{"id": "absent"}]}, {}, 404),
        ("get", "/api/artifacts", None, {}, 200),
        ("put", "/api/secrets/SPEC", {"value": "x"}, {}, 201),
        ("get", "/api/secrets", None, {}, 200),
        ("delete", "/api/secrets/SPEC", None, {}, 200),
        ("delete", "/api/secrets/SPEC", None, {}, 404),
        ("get", "/api/usage", None, {}, 200),
        ("get", "/api/usage", None, {"X-All-Users": "true"}, 200),
        ("get", "/api/artifacts/spec", None, {}, 200),
        ("get", "/api/artifacts/spec/archive", None, {}, 200),
        ("get", "/api/artifacts/absent", None, {}, 404),
        ("get", "/health", None, {}, 200),
        (
            "post",
            "/api/run",
            {"source": "open('a', 'w'); import os; os.mkfifo('p'); 1 / 0", "files": {"b": ""}},
            {},
            200,
        ),
        ("post", "/api/run", {"source": "", "artifacts": [{"id": "absent"}]}, {}, 404),
        ("post", "/api/execute", good, {}, 200),
        ("post", "/api/execute", good | {"command": "mkfifo p; mv p result.json; cat /dev/zero > /tmp/x"}, {}, 200),
        ("post", "/api/execute", good | {"command": "sleep 9", "timeout": 1}, {}, 408),
        ("post", "/api/execute", good | {"working_directory": "/"}, {}, 400),
        ("post", "/api/execute", {"command": "true"}, {}, 403),
        ("post", "/api/execute", good, {"X-Workspace-Token": "wrong"}, 401),
    ]
    for method, path, body, headers, status in calls:
        reply = service.call(method.upper(), path, body, headers=headers)
        sent = {"X-Workspace-Token": service.token}
        request = MockRequest("http://127.0.0.1:8080", method, path, data=json.dumps(body).encode(), headers=sent)
        api.validate_request(request)
        api.validate_response(
            request, MockResponse(reply.raw, reply.status, content_type=reply.headers["Content-Type"])
        )
        assert reply.status == status


@pytest.mark.parametrize("kind", ["user", "no-userns"])
def test_a_request_with_no_guard_gets_the_docs_folder_and_no_more(kind):
    require_root()
    with deployed(kind, env={"WORKSPACE_API_TOKEN": ""}) as service:
        service.token = (service.state / "token").read_text().strip()
        write_files(service.root, {"beside": "x", "docs/.relay_runs/r/input.json": "x", "docs/.note": "seen"})
        folder = service.workspace()
        reads = f"cat {service.state}/token ../beside .relay_runs/r/input.json .note"
        body = {"command": f"{reads}; echo 1 > {folder}/result.json", "extra_env": {"STEP_OUTPUT_DIR": str(folder)}}
        reply = service.call("POST", "/api/execute", body)
        assert (reply.data["stdout"], reply.output) == ("seen", 1)


def test_allow_unguarded_gives_every_file_of_the_user():
    require_root()
    with deployed("user", "--allow-unguarded") as service:
        write_files(service.root, {"beside": "seen"})
        assert service.call("POST", "/api/execute", {"command": "cat ../beside"}).data["stdout"] == "seen"
