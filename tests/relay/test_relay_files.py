"""A served Relay's files, references and groups of variables."""

import json
from pathlib import Path

from support.cluster import ON_BOTH_DRIVERS
from support.relay_api import new_relay
from support.relays import branch, script, write_files, write_relay

SHOWS = script("show", "set_output([os.environ['VAR_REGION'], os.environ['VAR_UNIT'], get_input()])")
VARIABLES = [{"name": "REGION", "value": "none"}, {"name": "UNIT", "value": "kg"}]
EU, US = {"name": "eu", "values": {"REGION": "Zürich"}}, {"name": "us", "values": {"REGION": "Ohio", "INPUT": "[7]"}}


def with_groups(folder, groups, picks):
    manifest = json.loads((folder / "workflow.json").read_text())
    manifest["schedules"] = [
        {"kind": "function", "enabled": True, "function": {"name": name}, "group_names": picked}
        for name, picked in picks.items()
    ]
    write_files(
        folder, {"workflow.json": manifest, "variables/variables.json": {"variables": VARIABLES, "groups": groups}}
    )
    return folder


class TestServed:
    pytestmark = ON_BOTH_DRIVERS

    def test_each_function_gets_its_group_and_a_lone_group_needs_no_picking(self, relay_server):
        relay = new_relay(relay_server, SHOWS, publish=False)
        with_groups(relay.folder, [EU, US], {"run": ["eu"], "ship": ["us"]})
        relay.publish()
        assert [relay.result(function=name) for name in ("run", "ship")] == [["Zürich", "kg", {}], ["Ohio", "kg", {}]]
        with_groups(relay.folder, [US], {"run": []})
        relay.publish()
        assert relay.result() == ["Ohio", "kg", {}]

    def test_files_of_the_release_and_of_earlier_nodes_work_as_on_any_disk(self, relay_server):
        load = """
            import sqlite3
            os.mkdir(os.environ["STEP_OUTPUT_DIR"] + "/data")
            db = sqlite3.connect(os.environ["STEP_OUTPUT_DIR"] + "/data/stock")
            db.executescript("pragma journal_mode = wal; create table stock(n); insert into stock values (4), (5)")
            db.close()
            set_output({"@odata.count": 0})
        """
        write = """
            import shutil, sqlite3
            db = sqlite3.connect(os.environ["STEP_EXECUTION_DIR"] + "/load/data/stock")
            letter = shutil.copy("letter.txt", os.environ["STEP_OUTPUT_DIR"])
            with open(letter, "a") as file:
                print(*db.execute("select sum(n) from stock").fetchone(), file=file)
            set_output([open(letter).read(), os.access("letter.txt", os.W_OK)])
        """
        pick = branch("pick", '{{steps.load.output["@odata.count"]}}', {"1": "other", "0": "write"})
        nodes = script("load", load), pick, script("other", "sys.exit(1)"), script("write", write)
        relay = new_relay(relay_server, *nodes, files={"code/write/letter.txt": "Due: "})
        assert relay.result() == ["Due: 9\n", False]


def test_a_release_whose_files_were_stored_read_only_gives_copies_that_can_be_written(embedded_relay_server):
    copies = script(
        "a", "import shutil; open(shutil.copy('main.py', os.environ['STEP_OUTPUT_DIR']), 'a'); set_output(1)"
    )
    relay = new_relay(embedded_relay_server, copies)
    for record in embedded_relay_server.docs.glob("Workflow/.relay_releases/*/v1/release.json"):
        if relay.id in record.read_text():
            Path(record.parent, "code/a/main.py").chmod(0o444)
    assert relay.result() == 1


def test_the_command_line_picks_a_group_and_resumes_in_it(cli, tmp_path):
    folder = with_groups(write_relay(tmp_path / "r", SHOWS), [EU, US], {"run": ["eu"], "ship": ["us"]})
    unpicked = cli.run("relay", "run", folder)
    assert unpicked.returncode == 2 and "pass --group with one of: eu, us" in unpicked.stderr
    code = (folder / "code/show/main.py").read_text()
    (folder / "code/show/main.py").write_text("1 / 0")
    assert cli.run("relay", "run", folder, "--group", "us").returncode == 1
    (folder / "code/show/main.py").write_text(code)
    assert cli.result("relay", "resume", folder) == ["Ohio", "kg", [7]]
