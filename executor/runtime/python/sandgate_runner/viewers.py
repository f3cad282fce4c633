"""Libraries that would open a browser or a window give a result instead."""

import json
from typing import Any

from sandgate_runner import results

PLOTLY_TYPE = "application/vnd.plotly.v1+json"


def show_plotly(figure: Any, *_: Any, **__: Any) -> None:
    from plotly import io

    path = results.save("figure", "html", io.to_html(figure, include_plotlyjs=True).encode())
    chart = json.loads(io.to_json(figure))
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


def adapt_progress_bars(notebook: Any) -> None:
    """There are no widgets."""
    from tqdm import std

    notebook.tqdm = notebook.tqdm_notebook = std.tqdm
    notebook.trange = notebook.tnrange = std.trange
