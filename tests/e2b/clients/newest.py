"""What only the second Python client has. test_protocol.py runs one of these functions, by its name."""

import sys
import time

import e2b
from e2b import Sandbox, Secret


def fork():
    with Sandbox.create(timeout=200, envs={"A": "1"}, metadata={"job": "x"}, allow_internet_access=False) as source:
        source.files.write("state", "before")
        source.commands.run("sleep 600", background=True)
        deadline = source.get_info().end_at
        one, two = source.fork(count=2, timeout=100)
        one.files.write("state", "changed")
        assert [each.files.read("state") for each in (source, one, two)] == ["before", "changed", "before"]
        assert [len(each.commands.list()) for each in (source, one)] == [1, 0] and source.get_info().end_at == deadline
        info = two.get_info()
        assert (info.metadata, info.allow_internet_access, (info.end_at - info.started_at).seconds) == (
            {"job": "x"},
            False,
            100,
        )
        source.pause()
        try:
            source.fork()
        except e2b.SandboxException as error:
            assert "paused" in str(error)
        else:
            raise AssertionError("a paused sandbox was forked")
    two.pause(keep_memory=False)
    assert two.connect().commands.run("cat state; echo $A").stdout == "before1\n"
    assert one.kill() and two.kill()


def stream_input():
    def pieces():
        yield "first\n"
        # The rest is sent only once the first piece has arrived.
        while not sandbox.files.exists("got"):
            time.sleep(0.02)
        yield b"x" * 5_000_000

    with Sandbox.create() as sandbox:
        command = sandbox.commands.run("read -r line; echo $line | tee got; wc -c", background=True, stdin=True)
        sandbox.commands.stream_input(command.pid, pieces())
        sandbox.commands.send_stdin(command.pid, "!")
        sandbox.commands.close_stdin(command.pid)
        assert command.wait().stdout == "first\n5000001\n"
        try:
            sandbox.commands.stream_input(command.pid, ["late"])
        except e2b.NotFoundException:
            return
        raise AssertionError("an ended command took input")


def secrets():
    made = Secret.create("Api-Key", "one", metadata={"for": "tests"})
    assert (made.name, made.version, Secret.fill(made)) == ("api-key", 1, "${e2b.secrets.api-key}")
    updated = Secret.update(made.secret_id, "two")
    assert (updated.version, updated.metadata, Secret.get_info("api-key").version) == (2, {"for": "tests"}, 2)
    assert [one.secret_id for one in Secret.list().next_items()] == [made.secret_id]
    assert Secret.destroy("api-key") and not Secret.exists("api-key")


globals()[sys.argv[1]]()
