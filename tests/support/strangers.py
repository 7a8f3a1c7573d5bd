"""What other accounts and other users can read."""

import subprocess

from . import as_user


def seen_by_a_stranger(text, *paths):
    """The files with this text that another account can open, even if it is told their names."""
    files = [file for path in paths for file in path.rglob("*") if file.is_file()]
    assert any(text.encode() in file.read_bytes() for file in files)
    found = subprocess.run(["grep", "-ls", text, *files], **as_user(4242), capture_output=True, text=True)
    return found.stdout.split()


def run_as_bob(server, line, **guard):
    reply = server.call(
        "POST", "/api/execute", {"command": line, "folder_guard": {"enabled": True, **guard}}, user="bob"
    )
    assert reply.status == 200, reply.raw
    return reply.data["stdout"]
