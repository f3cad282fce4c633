"""Small copies of large pictures, for models that refuse large ones."""

import base64
import contextlib
import functools
import io
from typing import Any

from sandgate_runner import results, startup

PREVIEW_TYPE = "application/x-sandgate-preview"
LARGEST_SIDE = 2000
PREVIEW_SIDE = 1568
MAX_PREVIEWS = 8

large_files: dict[str, None] = {}  # In the order of their making.


def watch_pillow() -> None:
    """matplotlib, too, writes its PNGs through it."""
    startup.ADAPTERS["PIL.Image"] = ["previews.adapt"]


def adapt(pillow: Any) -> None:
    save = pillow.Image.save

    @functools.wraps(save)
    def save_and_remember(image: Any, fp: Any, *arguments: Any, **options: Any) -> None:
        save(image, fp, *arguments, **options)
        if max(image.size) > LARGEST_SIDE and (name := results.png_in_workspace(fp)):
            large_files[name] = None

    pillow.Image.save = save_and_remember


def send() -> None:
    names = list(large_files)[:MAX_PREVIEWS]
    large_files.clear()
    for name in names:
        from PIL import Image

        # The code may have moved or spoilt the file since.
        with contextlib.suppress(Exception), Image.open(f"{results.WORKSPACE}/{name}") as image:
            image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
            small = io.BytesIO()
            image.save(small, "png")
            results.send({PREVIEW_TYPE: base64.b64encode(small.getvalue()).decode()}, name)
