"""Has a Python say how it ended: where it stood when it crashed or was stopped, and which exception it did not catch.

A base calls this. A new interpreter finds it beside the helper, as `sitecustomize`, so it stands alone.
"""

import _io
import _signal  # type: ignore[import-not-found]
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_LONGEST_TEXT = 1 << 16


def watch(staged: str) -> None:
    """`staged` is the helper's folder."""
    import faulthandler

    faulthandler.enable(2)
    # The launcher asks with a signal that no script handles, and that other programs ignore.
    faulthandler.register(_signal.SIGURG, 2)
    # The command's own process is a child of its session's leader. Any other such child ends, and reports, before it.
    if os.getppid() == os.getsid(0):
        atexit.register(_report_at_exit, report_path(staged, os.environ.get("STEP_OUTPUT_DIR", "")), os.getpid())


def report_path(staged: str, folder: str) -> str:
    """Empty if the command has no output folder."""
    return f"{folder}/.raised-{staged.rpartition('output-helper-')[2]}" if folder.startswith("/") else ""


def report(error: BaseException, path: str, show: "Callable[[BaseException], None]") -> None:
    """Writes its type, its message and what `show` prints, with a NUL between them."""
    stderr, sys.stderr = sys.stderr, _io.StringIO()
    try:
        shown = sys.stderr
        show(error)
        parts = (_name_of(error), _message_of(error), shown.getvalue())
        text = "\0".join(map(_shortened, parts))
        with open(path, "wb") as file:
            file.write(text.encode(errors="backslashreplace"))
        os.chmod(path, 0o660)
    except BaseException:
        pass  # The traceback is in the log all the same.
    finally:
        sys.stderr = stderr


def _report_at_exit(path: str, pid: int) -> None:
    if not path or os.getpid() != pid:
        return
    error = getattr(sys, "last_value", None)
    if isinstance(error, BaseException) and _reached_the_top(error):
        report(error, path, lambda shown: sys.__excepthook__(type(shown), shown, shown.__traceback__))
    else:
        try:
            os.remove(path)
        except OSError:
            pass  # As a rule, no other has left one.


def _reached_the_top(error: BaseException) -> bool:
    """pytest and `code` also set `sys.last_value`, to what they have caught."""
    outermost = error.__traceback__
    return outermost is None or outermost.tb_frame.f_globals.get("__name__") in ("__main__", "runpy")


def _name_of(error: BaseException) -> str:
    kind = type(error)
    return (
        kind.__qualname__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__qualname__}"
    )


def _message_of(error: BaseException) -> str:
    """A group's own message says only how many it holds."""
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    members = error.exceptions[:10] if is_group else ()  # type: ignore[attr-defined]
    return "\n".join([str(error), *(f"{_name_of(member)}: {_message_of(member)}" for member in members)])


def _shortened(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]} [...] {text[-_LONGEST_TEXT // 2 :]}"
    return text.replace("\0", "\\0")


def _stand_in_for_sitecustomize() -> None:
    staged = os.path.dirname(__file__)
    try:
        watch(staged)
    except (AttributeError, ImportError, OSError):
        pass  # It is some other Python, or has no stderr.
    finder = sys.path_importer_cache[staged]

    class AllButThis:
        def find_spec(self, name: str, target: None = None) -> object:
            return finder.find_spec(name, target) if finder and name != __name__ else None

    sys.path_importer_cache[staged] = AllButThis()  # type: ignore[assignment]
    del sys.modules[__name__]
    try:
        # `site` expects the error if there is no other.
        __import__(__name__)
    finally:
        sys.path_importer_cache[staged] = finder


if __name__ == "sitecustomize":
    _stand_in_for_sitecustomize()
