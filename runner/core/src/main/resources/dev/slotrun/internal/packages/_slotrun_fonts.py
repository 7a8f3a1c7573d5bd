"""Gives matplotlib the list of fonts that was made when this environment was installed.

A step's home is new, so matplotlib would open every font again in each step. It takes no read-only cache folder.
"""

import os
import sys

_LISTS = os.path.normpath(f"{__file__}/../../../../var/cache/matplotlib")
_READER = "matplotlib.font_manager"
_SYSTEM_FOLDERS = (
    "/etc/fonts",
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/usr/X11R6/lib/X11/fonts",
    "/usr/X11/lib/X11/fonts",
    "/usr/lib/openoffice/share/fonts",
)
_OWN_FOLDERS = ("~/.fonts", "~/.local/share/fonts", "~/.config/fontconfig")
_VARIABLES = ("FONTCONFIG_FILE", "FONTCONFIG_PATH", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "MPL_IGNORE_SYSTEM_FONTS")


def make_list(folder: str) -> None:
    import json

    os.environ["MPLCONFIGDIR"] = folder
    __import__(_READER)
    with open(f"{folder}/sources.json", "w") as file:
        json.dump(_sources(), file)


def _sources() -> "dict[str, object]":
    """Differs once a font has come or gone, or where a step has fonts of its own."""
    sources: dict[str, object] = {name: os.environ.get(name) for name in _VARIABLES}
    for top in (*_SYSTEM_FOLDERS, *map(os.path.expanduser, _OWN_FOLDERS)):
        sources.update((folder, os.stat(folder).st_mtime_ns) for folder, _, _ in os.walk(top))
    return sources


def _is_current(matplotlib_file: str) -> bool:
    import json

    try:
        with open(f"{_LISTS}/sources.json") as file:
            return matplotlib_file.startswith(os.path.dirname(__file__)) and bool(json.load(file) == _sources())
    except (OSError, ValueError):
        return False


class _Finder:
    """Finds nothing. Just before the list is read, it changes matplotlib's next answer on where its cache is."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name != _READER or "matplotlib" not in sys.modules:
            return
        names = vars(sys.modules["matplotlib"])
        usual = names.get("get_cachedir")
        if usual is None:
            return

        def get_cachedir() -> object:
            if sys._getframe(1).f_globals.get("__name__") != _READER:
                return usual()
            names["get_cachedir"] = usual
            # Asked while the reader loads, so that a base keeps it only for steps with the same fonts.
            return _LISTS if _is_current(names["__file__"]) else usual()

        names["get_cachedir"] = get_cachedir


sys.meta_path.insert(0, _Finder)
