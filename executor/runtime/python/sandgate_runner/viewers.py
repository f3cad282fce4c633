"""Libraries that would open a browser or a window give a result instead."""

import json
from typing import Any

from sandgate_runner import notebook, results

PLOTLY_TYPE = "application/vnd.plotly.v1+json"


def show_plotly(figure: Any, *_: Any, **__: Any) -> None:
    from plotly import io

    page, chart = io.to_html(figure, include_plotlyjs=True), json.loads(io.to_json(figure))
    if notebook.is_on:
        results.publish({"text/html": page, PLOTLY_TYPE: chart})
        return
    path = results.save("figure", "html", page.encode())
    title = chart.get("layout", {}).get("title", {}).get("text")
    text = f"[Interactive chart{f' {title!r}' if title else ''}, saved as {path}]"
    print(text)
    results.send({"text/plain": text, PLOTLY_TYPE: chart}, path)


def adapt_plotly_show(renderers: Any) -> None:
    renderers.show = show_plotly


def adapt_plotly_figures(types: Any) -> None:
    types.BaseFigure._ipython_display_ = show_plotly


def adapt_pillow(image_show: Any) -> None:
    def show(image: Any, *_: Any, **__: Any) -> bool:
        results.publish({"image/png": image._repr_png_()})
        return True

    image_show.show = show


def adapt_progress_bars(widgets: Any) -> None:
    """There are no widgets."""
    from tqdm import std

    widgets.tqdm = widgets.tqdm_notebook = std.tqdm
    widgets.trange = widgets.tnrange = std.trange
