"""Makes pandas print for a reader who has no screen width, and cannot ask for the hidden part."""

from typing import Any

MAX_CELL_CHARACTERS = 200
MAX_STYLED_ROWS = 60


def show_whole_tables(pandas: Any) -> None:
    pandas.set_option("display.max_columns", None)
    pandas.set_option("display.expand_frame_repr", False)
    pandas.set_option("display.max_colwidth", MAX_CELL_CHARACTERS)


def show_styled_tables(style: Any) -> None:
    style.Styler.__repr__ = lambda styler: styler.to_string(
        max_rows=MAX_STYLED_ROWS, delimiter="  "
    ).rstrip("\n")
