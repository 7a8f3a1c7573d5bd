"""Collection: no value is torn, stale or altered."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import HELPER_IMPORT, Service, wait_until

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**60), 10**60)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=20,
)


def raw_output(reply):
    assert reply.raw.endswith(b"}}") and b',"output":' in reply.raw, reply.raw[-500:]
    return reply.raw.partition(b',"output":')[2][:-2].decode()


@settings(max_examples=150)
@given(json_values)
def test_any_value_arrives_unchanged_through_python_java_and_http(service, value):
    reply = service.step(f"set_output({value!a})")
    assert raw_output(reply) == json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize(
    ("written", "collected"),
    [
        ('\ufeff\r\n{ "b" : 1.0 ,\r\n\t"a b": [ -0.0, 1e400, 1E+2 ] }\r\n', '{"b":1.0,"a b":[-0.0,1e400,1E+2]}'),
        ('"\\u0000 \\ud83d \\\\ \\" "', '"\\u0000 \\ud83d \\\\ \\" "'),
        ('{"k":1,"k":2}', '{"k":1,"k":2}'),
        ("7" * 100_000, "7" * 100_000),
        (f'{{"{"n" * 100_000}":0}}', f'{{"{"n" * 100_000}":0}}'),
        ("[" * 1000 + "]" * 1000, "[" * 1000 + "]" * 1000),
    ],
    ids=range(6),
)
def test_an_old_scripts_text_is_kept(service, written, collected):
    assert raw_output(service.execute(service.workspace({"given": written}), "cp given result.json")) == collected


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("printf '{\\n  \"a\": NaN}' > result.json", "line 2, column"),
        ("printf '1 2' > result.json", "a second value"),
        ("printf '[1,' > result.json", "line 1, column 4"),
        ("printf '\\n\"\\351\"' > result.json", "line 2, column 2: byte 0xE9 is not UTF-8"),
        (": > result.json", "there is no value"),
        ('python3 -c \'print("[" * 1001 + "]" * 1001)\' > result.json', "over the limit of 1000"),
        ("truncate -s 5G result.json", "5368709120 bytes, over the limit of 67108864"),
        ("ln -s /etc/passwd result.json", "a symbolic link"),
        ("mkfifo result.json", "a FIFO"),
        ("mkdir result.json", "a folder"),
        ("mv private result.json", "could not read itself"),
    ],
)
def test_what_is_not_one_json_value_in_a_file_is_refused(service, command, named):
    folder = service.workspace({"private": '"private"'})
    (folder / "private").chmod(0o600)
    data = service.execute(folder, command).data
    assert "output" not in data and named in data["output_error"] and "`" not in data["output_error"]


@pytest.mark.parametrize(
    "change", ["rm -r out", "mv out old; mkdir out; echo 1 > out/result.json", "mv out x; ln -s x out"]
)
def test_an_output_folder_that_was_replaced_is_an_error(service, change):
    folder = service.workspace()
    (folder / "out").mkdir()
    data = service.execute(folder, change, env={"STEP_OUTPUT_DIR": f"{folder}/out"}).data
    assert "output" not in data and "removed or replaced" in data["output_error"]


def test_the_command_may_make_its_output_folder(service):
    folder = service.workspace()
    reply = service.execute(folder, "mkdir out; echo 1 > out/result.json", env={"STEP_OUTPUT_DIR": f"{folder}/out"})
    assert reply.output == 1


def test_commands_that_overlap_on_a_folder_that_is_yet_to_be_made(service):
    folder = service.workspace()
    env = {"STEP_OUTPUT_DIR": f"{folder}/new"}
    first = "touch a; until [ -e b ]; do sleep 0.02; done; mkdir new; echo 1 > new/result.json; touch written"
    second = "touch b; until [ -e written ]; do sleep 0.02; done; echo 2 > new/result.json"
    with ThreadPoolExecutor() as pool:
        outer = pool.submit(service.execute, folder, first + "; until [ -e go ]; do sleep 0.02; done", env=env)
        wait_until((folder / "a").exists)
        service.execute(folder, second, env=env)
        (folder / "go").touch()
    assert "output" not in outer.result().data


def test_nothing_is_collected_from_outside_the_write_paths(service):
    other = service.workspace({"result.json": "1"})
    data = service.shell("true", env={"STEP_OUTPUT_DIR": str(other)}, guard={"read_paths": [str(other)]}).data
    assert "output" not in data and "output_error" not in data


@pytest.mark.parametrize(
    "idle", ["true", "touch result.json", "chmod 664 result.json", "mv result.json x; mv x result.json"]
)
def test_an_earlier_result_is_not_reported(service, idle):
    folder = service.workspace()
    assert service.execute(folder, "echo 1 > result.json").output == 1
    data = service.execute(folder, idle).data
    assert (data["exit_code"], "output" in data, "output_error" in data) == (0, False, False)
    assert (folder / "result.json").read_text() == "1\n"


@pytest.mark.parametrize(
    "again",
    ["echo 1 > result.json", "rm result.json; echo 1 > result.json", "cp -p result.json x; cp -p x result.json"],
)
def test_the_same_value_written_again_is_reported(service, again):
    folder = service.workspace()
    service.execute(folder, "echo 1 > result.json")
    assert [service.execute(folder, again).output for _ in range(20)] == [1] * 20


def test_a_result_that_is_moved_from_an_earlier_step_counts(service):
    folder = service.workspace({"main.py": HELPER_IMPORT + "set_output(3)"})
    service.execute(folder, "python3 main.py; mv result.json kept")
    assert service.execute(folder, "mv kept result.json").output == 3


def test_a_failed_commands_result_is_kept_and_its_draft_is_not(service):
    step = "import os\nset_output(1)\nos.fsync = lambda _: os.kill(os.getpid(), 9)\nset_output(2)"
    folder = service.workspace({"main.py": HELPER_IMPORT + step})
    data = service.execute(folder).data
    assert (data["exit_code"], data["output"]) == (137, 1)
    assert sorted(path.name for path in folder.iterdir()) == ["main.py", "result.json"]


@pytest.fixture(scope="module")
def second_service(service):
    with Service(root=service.root) as second:
        yield second


@pytest.mark.parametrize(
    "write", ["python3 -c 'import agentworks_output as a; a.set_output({})'", "echo {} > result.json"]
)
@pytest.mark.parametrize("same_process", [True, False])
def test_overlapping_commands_never_get_each_others_value(service, second_service, write, same_process):
    folder = service.workspace()
    with ThreadPoolExecutor() as pool:
        wait = "; touch up; until [ -e go ]; do sleep 0.02; done"
        outer = pool.submit(service.execute, folder, write.format(1) + wait)
        wait_until((folder / "up").exists)
        inner = (service if same_process else second_service).execute(folder, write.format(2)).data
        (folder / "go").touch()
    assert "output" not in outer.result().data and "another command" in outer.result().data["output_error"]
    assert inner["exit_code"] == 0 and inner.get("output") == (2 if "python3" in write else None)
