"""Runs at the start of every interpreter of the runtime, in a cell or in a script."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from sandgate_runner import search_path

# A library's module, and our functions that adapt it just after its import.
ADAPTERS = {
    "matplotlib": ["fonts.provide_font_list"],
    "matplotlib._mathtext": ["fonts.add_formula_fallbacks"],
    "matplotlib.font_manager": ["fonts.add_fallbacks"],
    "pandas": ["tables.show_whole_tables"],
    "pandas.io.formats.style": ["tables.show_styled_tables"],
    "PIL.ImageShow": ["viewers.adapt_pillow"],
    "pip_audit._service.pypi": ["installs.audit.adapt_advisories"],
    "pip_audit._virtual_env": ["installs.audit.adapt_resolution"],
    "plotly.basedatatypes": ["viewers.adapt_plotly_figures"],
    "plotly.io._renderers": ["viewers.adapt_plotly_show"],
    "tqdm.notebook": ["viewers.adapt_progress_bars"],
    "wordcloud.wordcloud": ["fonts.adapt_word_clouds"],
}
# Only for the runtime's own versions: whoever installs another has chosen its names.
SPELLINGS = {
    "matplotlib.axes": ["spellings.adapt_box_plots"],
    "matplotlib.cm": ["spellings.adapt_colormaps"],
    "matplotlib.pyplot": ["spellings.adapt_box_plots"],
    "matplotlib.style": ["spellings.adapt_styles"],
    "numpy": ["spellings.adapt_numpy"],
    "PIL.Image": ["spellings.adapt_filters"],
    "PIL.ImageDraw": ["spellings.adapt_text_sizes"],
    "scipy.integrate": ["spellings.adapt_integrals"],
    "sklearn.metrics": ["spellings.adapt_metrics"],
}


def adapt(module: ModuleType) -> None:
    is_built_in = (module.__file__ or "").startswith(search_path.RUNTIME_FOLDER)
    spellings = SPELLINGS.get(module.__name__, []) if is_built_in else []
    for adapter in spellings + ADAPTERS.get(module.__name__, []):
        name, _, function = f"sandgate_runner.{adapter}".rpartition(".")
        try:
            getattr(importlib.import_module(name), function)(module)
        except (AttributeError, LookupError):
            # Another version must work even if it cannot be adapted.
            if is_built_in:
                raise


class AdaptingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in ADAPTERS or name in SPELLINGS else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_adapt(module: ModuleType) -> None:
            load(module)
            adapt(module)

        vars(spec.loader)["exec_module"] = load_and_adapt
        return spec


sys.meta_path.insert(0, AdaptingFinder())
search_path.arrange()
