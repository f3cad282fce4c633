"""What code that was written for a notebook takes for granted."""

import pytest
from sandbox_support import run
from session_support import Box


@pytest.fixture
def box(user):
    return Box(user)


def test_the_newer_spellings_work(box):
    code = """
        import numpy as np, pandas as pd
        days = pd.Series(1, pd.date_range("2026-01-30", periods=3))
        days.resample("ME").sum().tolist(), np.trapezoid([0, 2]).item()
    """
    assert box.output(code) == "([2, 1], 1.0)\n"


def test_every_column_of_a_wide_table_is_shown(box):
    code = "import pandas; pandas.DataFrame({f'column_{n:02}': [n] for n in range(15)}).head()"
    shown = box.output(code)
    assert [n for n in range(15) if f"column_{n:02}" not in shown] == []


@pytest.mark.parametrize("name", ["traceback", "json", "linecache"])
def test_a_users_file_shadows_no_module_of_the_runner(box, user, name):
    box.output(f"echo 'raise SystemExit' > {name}.py", "bash")
    for result in (box.run("1 / 0"), run(user, "1 / 0", workspace=box.id)):
        assert "ZeroDivisionError" in result["stderr"]


def test_every_script_has_its_letters_under_seaborns_theme(box):
    box.output("import seaborn, warnings, matplotlib.pyplot as plt; seaborn.set_theme()")
    box.output("warnings.filterwarnings('error', '.*missing from.*')")
    draw = "plt.title({!r}); plt.savefig('/tmp/a.png'); plt.close()"
    box.output(draw.format("東京 서울 שלום مرحبا नमस्ते สวัสดี Привет 😀"))
    assert "missing from" in box.run(draw.format("\U0010fffd"))["stderr"]


def test_hebrew_runs_from_right_to_left(box):
    code = """
        import matplotlib.pyplot as plt
        def pixels(text):
            figure = plt.figure(figsize=(1, 1))
            figure.text(0.2, 0.5, text, size=20)
            figure.canvas.draw()
            drawn = bytes(figure.canvas.buffer_rgba())
            plt.close(figure)
            return drawn
        left_to_right = "\\u202d"
        [pixels("אב") == pixels(left_to_right + text) for text in ("בא", "אב")]
    """
    assert box.output(code) == "[True, False]\n"
