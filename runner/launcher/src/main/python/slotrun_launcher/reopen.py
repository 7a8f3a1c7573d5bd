"""Gives the shared group back what a slot closed to it, so that a service without root can read and remove it."""

from __future__ import annotations

import os
from typing import Any, NoReturn

from . import identity, kernel, wire
from .settings import Settings


def serve(settings: Settings, connection: int, message: dict[str, Any]) -> NoReturn:
    """Runs in a child of the supervisor. The connection closes when the work is done."""
    try:
        kernel.close_all_but(connection)
        folder, name = os.path.split(wire.absolute_path(message.get("path")))
        os.fchdir(identity.open_as_service(settings, [folder])[0])
        identity.become(settings, wire.field(message, "uid", int))
        if os.path.islink(name):
            raise wire.Refusal("invalid", f"{name} is a link")
        os.set_inheritable(connection, True)
        kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
        os.execve("/bin/chmod", ["chmod", "-fR", "u+rwX,g+rwX,-t", "--", name], {})
    except Exception as error:
        os.write(connection, wire.refusal_frame(error))
    finally:
        os._exit(0)
