"""A base: an interpreter that has made a script's imports, frozen, for that script's later runs to resume.

All of this runs confined, as a slot. Making a base is a command with no grant, network or variable of any request:

    observer    sees each system call that the imports make, and decides which modules can be kept (`verdict`)
      importer  imports (`watch`), hides the result (`shelf`), forks, and writes that fork's memory out (`image`)
        fork    stops inside `fork`. Each step resumes from there (`step`).

A base that holds only the usual modules has no observer.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def main(fresh: "set[str]") -> "NoReturn":
    """`fresh` names the modules that this interpreter had before it ran any code of ours."""
    from .watch import Watch

    # Before any import of ours, so that the shelf learns which of them needs which.
    watch = Watch()
    watch.start()
    import json

    recipe = json.loads(os.pread(6, 1 << 24, 0))
    if recipe["imports"] and "left_out" not in recipe:
        watch.stop()
        from .observer import observe

        observe(recipe)
    from .importer import make_base

    make_base(recipe, watch, fresh)
