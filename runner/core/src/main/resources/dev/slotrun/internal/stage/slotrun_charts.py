"""A backend for matplotlib that shows a figure by saving it as chart-N.png, in the folder where the script started."""

import os
from itertools import count

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

_FOLDER = os.environ.get("PWD", ".")
_numbers = count(1)


class FigureManager(FigureManagerBase):
    _path = ""

    def show(self) -> None:
        """A figure that is shown again has one file, as it would have one window."""
        while not self._path:
            path = f"{_FOLDER}/chart-{next(_numbers)}.png"
            try:
                open(path, "x").close()
            except FileExistsError:
                continue
            self._path = path
        self.canvas.figure.savefig(self._path, format="png")


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show(*, block: "bool | None" = None) -> None:
    for manager in Gcf.get_all_fig_managers():
        manager.show()
    # As if the windows had been closed, so that the next plot starts a new figure.
    if block is not False:
        Gcf.destroy_all()
