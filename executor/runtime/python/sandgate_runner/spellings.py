"""Names that libraries have dropped and that models still write. Each keeps its old meaning."""

import functools
import math
from typing import Any


def adapt_numpy(numpy: Any) -> None:
    vars(numpy).update(NaN=numpy.nan, Inf=numpy.inf, float_=numpy.float64)


def adapt_integrals(integrate: Any) -> None:
    vars(integrate).update(
        trapz=integrate.trapezoid,
        cumtrapz=integrate.cumulative_trapezoid,
        simps=integrate.simpson,
    )


def adapt_colormaps(cm: Any) -> None:
    def get_cmap(name: Any = None, lut: int | None = None) -> Any:
        colormap = cm._colormaps.get_cmap(name)
        return colormap if lut is None else colormap.resampled(lut)

    cm.get_cmap = get_cmap


def adapt_box_plots(module: Any) -> None:
    """For pyplot, and for the module of its axes."""
    owner = module.Axes if module.__name__ == "matplotlib.axes" else module
    draw = owner.boxplot

    @functools.wraps(draw)
    def boxplot(*arguments: Any, **options: Any) -> Any:
        if "labels" in options:
            options["tick_labels"] = options.pop("labels")
        return draw(*arguments, **options)

    owner.boxplot = boxplot


def adapt_styles(style: Any) -> None:
    for name in list(style.library):
        style.library.setdefault(name.replace("seaborn-v0_8", "seaborn"), style.library[name])


def adapt_metrics(metrics: Any) -> None:
    mean, root = metrics.mean_squared_error, metrics.root_mean_squared_error

    @functools.wraps(mean)
    def mean_squared_error(*arguments: Any, squared: bool = True, **options: Any) -> Any:
        return (mean if squared else root)(*arguments, **options)

    # A model is pickled with its scorer, and pickle looks a function up by this name.
    mean_squared_error.__module__ = metrics.__name__
    metrics.mean_squared_error = mean_squared_error


def adapt_text_sizes(image_draw: Any) -> None:
    def textsize(draw: Any, text: str, font: Any = None, **options: Any) -> tuple[int, int]:
        _, _, right, bottom = draw.textbbox((0, 0), text, font, **options)
        return math.ceil(right), math.ceil(bottom)

    image_draw.ImageDraw.textsize = textsize


def adapt_filters(image: Any) -> None:
    image.ANTIALIAS = image.LANCZOS
