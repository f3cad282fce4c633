"""Makes every widely used script readable in matplotlib, whatever font a style asks for."""

import contextlib
import functools
import glob
import logging
import os
import shutil
from typing import Any

FONT_LISTS = "/runtime/matplotlib/fontlist-*.json"
FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
SCRIPTS = (
    "Arabic Hebrew Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam "
    "Sinhala Thai Lao Khmer Myanmar Ethiopic Armenian Georgian Thaana Mongolian Tifinagh"
)
# matplotlib cannot draw the bitmaps of Noto Color Emoji, so emoji come from Symbola, in one colour.
FALLBACK_FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    *(f"Noto Sans {script}" for script in SCRIPTS.split()),
    "Noto Serif Tibetan",
    "Noto Sans",
    "Symbola",
)
REGULAR_WEIGHT = 400
BOLD_WEIGHT = 700
LIGHTEST_BOLD = 600


def provide_font_list(matplotlib: Any) -> None:
    """Saves reading every font, unless fonts have been added since the runtime was installed."""
    folders = (folder for top in FONT_FOLDERS for folder, _, _ in os.walk(top))
    changed_at = max(map(os.path.getmtime, folders), default=0)
    for path in glob.glob(FONT_LISTS):
        copy = os.path.join(matplotlib.get_cachedir(), os.path.basename(path))
        if os.path.getmtime(path) >= changed_at and not os.path.exists(copy):
            with contextlib.suppress(OSError):
                shutil.copyfile(path, copy)


@functools.cache
def fallback_paths(font_manager: Any, weight: int) -> list[str]:
    def distance(font: Any) -> tuple[bool, int]:
        is_unusual = (font.style, font.stretch) != ("normal", "normal")
        return is_unusual, abs(font_manager.weight_dict.get(font.weight, font.weight) - weight)

    fonts = font_manager.fontManager.ttflist
    families = ([font for font in fonts if font.name == name] for name in FALLBACK_FAMILIES)
    return [min(family, key=distance).fname for family in families if family]


def add_fallbacks(font_manager: Any) -> None:
    find = font_manager.FontManager._find_fonts_by_props

    def find_with_fallbacks(
        manager: Any, prop: Any, fontext: str = "ttf", *more: Any, **options: Any
    ) -> list[str]:
        paths = list(find(manager, prop, fontext, *more, **options))
        if fontext != "ttf":
            return paths
        asked = font_manager.FontProperties._from_any(prop).get_weight()
        is_bold = int(font_manager.weight_dict.get(asked, asked)) >= LIGHTEST_BOLD
        return paths + fallback_paths(font_manager, BOLD_WEIGHT if is_bold else REGULAR_WEIGHT)

    font_manager.FontManager._find_fonts_by_props = find_with_fallbacks
    # Code that asks for SimHei gets readable text, and needs no warning for each of its labels.
    logging.getLogger(font_manager.__name__).addFilter(
        lambda record: not str(record.msg).startswith("findfont:")
    )


def add_formula_fallbacks(mathtext: Any) -> None:
    """A label with a `$formula$` in it is drawn from other fonts, all of it."""
    from matplotlib import font_manager

    get_glyph = mathtext.UnicodeFonts._get_glyph

    def get_any_glyph(fonts: Any, name: str, font_class: str, symbol: str) -> Any:
        if len(symbol) == 1 and not fonts._get_font("rm").get_char_index(ord(symbol)):
            for path in fallback_paths(font_manager, REGULAR_WEIGHT):
                font = font_manager.get_font(path)
                if font.get_char_index(ord(symbol)):
                    return font, ord(symbol), False
        return get_glyph(fonts, name, font_class, symbol)

    mathtext.UnicodeFonts._get_glyph = get_any_glyph


def adapt_word_clouds(wordcloud: Any) -> None:
    """A cloud has one font, so it gets the one with the most of its letters."""
    generate = wordcloud.WordCloud.generate_from_frequencies

    @functools.wraps(generate)
    def generate_readably(cloud: Any, frequencies: Any, *more: Any, **options: Any) -> Any:
        letters = {letter for word in frequencies.keys() for letter in str(word)}  # noqa: SIM118
        if cloud.font_path == wordcloud.FONT_PATH and not "".join(letters).isascii():
            from matplotlib import font_manager

            def coverage(path: str) -> int:
                font = font_manager.get_font(path)
                return sum(font.get_char_index(ord(letter)) != 0 for letter in letters)

            paths = [cloud.font_path, *fallback_paths(font_manager, REGULAR_WEIGHT)]
            cloud.font_path = str(max(paths, key=coverage))
        return generate(cloud, frequencies, *more, **options)

    wordcloud.WordCloud.generate_from_frequencies = generate_readably
