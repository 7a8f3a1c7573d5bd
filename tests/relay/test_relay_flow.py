"""Loops, waits, state and schedules on the command line, and what `relay check` says of them."""

import json
import re

from support import Service, require_root, slotrun
from support.relay_api import RelayApi
from support.relays import agent, branch, script, wait, write_relay


def test_a_wait_ends_the_command_with_its_question_and_an_answer_goes_to_the_run_that_is_meant(cli, tmp_path):
    count = "open(os.environ['STEP_STATE_DIR'] + '/n', 'a').write('.'); set_output(get_item())"
    last = "set_output([get_output('ask'), open(os.environ['STEP_STATE_DIR'] + '/n').read()])"
    folder = write_relay(
        tmp_path / "r",
        script("each", count, for_each="{{input.rows}}", keeps_state=True),
        wait("ask", "Take {{steps.each.output}}?", output_schema={"type": "integer"}),
        script("last", last, keeps_state=True),
    )
    first, second = (cli.run("relay", "run", folder, "--input", json.dumps({"rows": rows})) for rows in ([1, 2], [3]))
    assert (
        (first.returncode, first.stdout) == (3, "")
        and "2 of 2 items" in first.stderr
        and "| Take [1,2]?" in first.stderr
    )
    run = re.search(r"--run (\S+) --answer JSON", first.stderr)[1]

    unsure = cli.run("relay", "resume", folder, "--answer", "1")
    assert second.returncode == 3 and unsure.returncode == 2 and run in unsure.stderr
    misfit = cli.run("relay", "resume", folder, "--run", run, "--answer", '"one"')
    assert misfit.returncode == 2 and "the run still waits" in misfit.stderr
    assert cli.result("relay", "resume", folder, "--run", run, "--answer", 2**70) == [2**70, "..."]


def test_a_failed_item_is_named_with_its_own_log(cli, tmp_path):
    code = "print('item', get_item()); time.sleep(get_item()); set_output(1 / get_item())"
    folder = write_relay(tmp_path / "r", script("each", code, for_each="{{input}}"))
    done = cli.run("relay", "run", folder, "--input", "[0.2, 0, 0.1]")
    assert done.returncode == 1 and "node 'each[1]' failed" in done.stderr and "| item 0\n" in done.stderr


def test_check_names_each_mistake_in_a_loop_a_wait_or_a_schedule(cli, tmp_path):
    cron = {"schedule_type": "cron", "cron_expression": "0 2 * * *"}
    folder = write_relay(
        tmp_path / "r",
        script("a", "", for_each="all of {{input.rows}}", max_parallel=0),
        script("b", "", for_each="{{steps.z.output}}", collect_artifact={"id": "x", "path": "out"}),
        agent("c", "{{item}}", tools=[script("tool", "", keeps_state=True)], keeps_state=True),
        branch("d", "{{input}}", {"1": "e", "2": "z"}, for_each="{{input}}"),
        wait("e", "{{steps.z.output}}", timeout_seconds=-1),
        script("z", ""),
        schedules=[
            cron | {"id": "zone", "timezone": "Mars/Olympus"},
            cron | {"id": "zone", "cron_expression": "0 0 30 2 *", "run_as": "a b"},
            cron | {"id": "off", "timezone": "Nowhere", "enabled": False},
            {"id": "hook", "schedule_type": "webhook", "webhook": {"auth_mode": "basic", "step_id": "a"}},
        ],
    )
    done = cli.run("relay", "check", folder)
    assert done.returncode == 2
    assert sorted(re.findall(r": \$\.(\S+): ", done.stderr)) == [
        "schedules[1].timezone",
        "schedules[2].cron_expression",
        "schedules[2].id",
        "schedules[2].run_as",
        "schedules[4].webhook.auth_mode",
        "schedules[4].webhook.step_id",
        "steps[0].for_each",
        "steps[0].max_parallel",
        "steps[1].collect_artifact",
        "steps[1].for_each",
        "steps[2].items[0].message",
        "steps[2].keeps_state",
        "steps[2].predefined_routes[0].sub_agent_step.keeps_state",
        "steps[3].for_each",
        "steps[4].prompt",
        "steps[4].timeout_seconds",
    ]


def test_an_earlier_release_goes_on_ignoring_the_new_fields_until_it_is_published_again(folder):
    require_root()
    each = script("each", "set_output('STEP_STATE_DIR' in os.environ)", for_each="{{input.rows}}", keeps_state=True)
    options = {
        "inputs": [{"name": "rows", "type": "array"}],
        "schedules": [{"id": "t", "cron_expression": "0 0 29 2 *"}],
    }
    for relay in (
        write_relay(folder / "docs/Workflow/old", each, **options),
        write_relay(folder / "docs/Workflow/plain", script("a", "")),
    ):
        assert slotrun("relay", "publish", relay, state=folder / "state").returncode == 0
    for record in folder.glob("docs/Workflow/.relay_releases/*/v1/release.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    with Service(root=folder) as service:
        api = RelayApi(service, "old")
        assert api.result({"rows": 7}) is False and api.ok("GET", "/schedules") == {"schedules": []}
        assert (api.publish()["version"], RelayApi(service, "plain").publish()["version"]) == ("v2", "v1")
        assert api.result({"rows": [7]}) == [True] and api.trigger({"rows": 7}).status == 400
