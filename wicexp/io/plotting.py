"""The look that all plots share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#777777"
_DOTS_PER_INCH = 130
_WIDTH_INCHES = 9.0
_MAX_HEIGHT_INCHES = 100
_STYLE: dict[Any, object] = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Embed TrueType fonts.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Apply the shared style to the figures that are drawn and rendered inside this block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(panels: int, height: float, *, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """Make a figure as wide as the report, with its axes side by side. The height is in inches."""
    figure = Figure((_WIDTH_INCHES, min(height, _MAX_HEIGHT_INCHES)), layout="constrained")
    axes_grid = figure.subplots(nrows=1, ncols=panels, squeeze=False, sharey=sharey)
    return figure, list(axes_grid[0])


def render(figure: Figure, kind: str, stamp: str | None = None) -> bytes:
    """Render the figure as png, pdf or svg. A `stamp` goes into a PNG file's metadata."""
    # Without a creation date, the same figure always gives the same file.
    metadata_by_kind = {
        "pdf": {"CreationDate": None},
        "png": {"Comment": stamp},
        "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    }
    metadata = metadata_by_kind.get(kind)
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=_DOTS_PER_INCH, metadata=metadata)
    # Keep this layout if the figure is rendered again, since computing the layout takes half of the time.
    figure.set_layout_engine("none")
    return content.getvalue()
