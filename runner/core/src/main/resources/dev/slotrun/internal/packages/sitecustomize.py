"""Reads the .pth files of a step's packages, and then runs the `sitecustomize` that this one hides."""

import os
import site
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    site.addsitedir(os.path.join(os.path.dirname(here), "site"))
    path = sys.path[:]
    own = sys.modules.pop(__name__)
    sys.path.remove(here)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(path.index(here), here)
        sys.modules.setdefault(__name__, own)


_start()
