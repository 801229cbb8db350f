"""Figures as images, for files, pages and notebooks. No window is opened."""

import base64
import html
import io
import warnings
from collections.abc import Callable
from typing import Any

Plot = Callable[[Any], Any]
"""Draws on the axes that it is given."""
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foldwise",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "text.usetex": False,
    "axes.unicode_minus": False,
}


def image(plot: Plot, kind: str, size: tuple[float, float] = (5.0, 3.5)) -> bytes:
    """`kind` is svg or png, and the size is in inches. In SVG text stays text, in the reader's own fonts."""
    from matplotlib import rc_context
    from matplotlib.backend_bases import get_registered_canvas_class
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure, file = Figure(size, dpi=72), io.BytesIO()
        get_registered_canvas_class(kind)(figure)
        plot(figure.subplots())
        # A figure that owns its layout engine is drawn twice.
        TightLayoutEngine().execute(figure)
        metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"] if kind == "svg" else ["Software"])
        figure.savefig(file, format=kind, dpi=150, metadata=metadata)
    return file.getvalue()


def address(plot: Plot, size: tuple[float, float] = (5.0, 3.5)) -> str:
    """For an img element's src, where nothing in the figure can run."""
    return "data:image/svg+xml;base64," + base64.b64encode(image(plot, "svg", size)).decode()


class Plotted:
    """A result that a notebook shows as its figure, under its `repr` if that is meant for reading."""

    is_readable = False

    def plot(self, ax: Any = None) -> Any:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        words = f"<pre>{html.escape(repr(self)).replace('$', '&#36;')}</pre>" if self.is_readable else ""
        return f'{words}<img alt="{type(self).__name__}" src="{address(self.plot, (6.0, 3.8))}">'
