"""Turns every matplotlib figure that is shown or left open into a PNG in the workspace."""

import functools
import io
import os
import sys
from typing import Any

from sandgate_runner import notebook, results, startup

PYPLOT = "matplotlib.pyplot"


def watch_pyplot() -> None:
    """Only in cells: a script or a test suite that calls show() leaves no file."""
    startup.ADAPTERS[PYPLOT] = ["figures.adapt"]


def adapt(pyplot: Any) -> None:
    savefig = pyplot.Figure.savefig

    @functools.wraps(savefig)
    def savefig_and_remember(figure: Any, fname: Any, *arguments: Any, **options: Any) -> None:
        savefig(figure, fname, *arguments, **options)
        if name := results.png_in_workspace(fname):
            figure.sandgate_png = name
            figure.sandgate_was_shown = figure.stale = False

    pyplot.Figure.savefig = savefig_and_remember
    pyplot.Figure.show = lambda figure, *_, **__: show_one(figure)
    pyplot.Figure._ipython_display_ = show_one
    pyplot.show = show


def send_to_notebook(figure: Any) -> None:
    if figure.stale or not getattr(figure, "sandgate_was_shown", False):
        picture = io.BytesIO()
        figure.savefig(picture, format="png", bbox_inches="tight")
        figure.sandgate_was_shown, figure.stale = True, False
        results.publish({"text/plain": repr(figure), "image/png": picture.getvalue()})


def show_one(figure: Any) -> None:
    """Makes no new file for a figure that the code saved as a PNG and has not changed since."""
    if notebook.is_on:
        send_to_notebook(figure)
        return
    saved = getattr(figure, "sandgate_png", "")
    if figure.stale or not os.path.isfile(f"{results.WORKSPACE}/{saved}"):
        path = f"{results.WORKSPACE}/{results.free_name('figure', 'png')}"
        figure.savefig(path, format="png", bbox_inches="tight")
    if not figure.sandgate_was_shown:
        figure.sandgate_was_shown = True
        results.send({"text/plain": repr(figure)}, figure.sandgate_png)


def show(*_: Any, **__: Any) -> None:
    """Saves and closes the open figures."""
    pyplot = sys.modules.get(PYPLOT)
    if pyplot and (numbers := pyplot.get_fignums()):
        try:
            for number in numbers:
                show_one(pyplot.figure(number))
        finally:
            # One that cannot be drawn would otherwise fail every later cell too.
            pyplot.close("all")


def is_part_of_a_figure(value: object) -> bool:
    """Such a value says less than the figure, which is shown anyway."""
    pyplot = sys.modules.get(PYPLOT)
    first = value[0] if isinstance(value, list) and value else value
    return bool(
        pyplot and isinstance(first, pyplot.Artist) and not isinstance(value, pyplot.Figure)
    )
