"""Redraw docs/figures: every picture, or the ones named, as in `python gallery/redraw.py degrees`."""

import io
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

GALLERY = Path(__file__).resolve().parent
FIGURES = GALLERY.parent / "docs" / "figures"
NAMES = sorted(script.stem for script in GALLERY.glob("*.py") if script.stem != "redraw")


def redraw(name, folder):
    """Save a script's figure as a PNG with a small palette, and return the script's variables."""
    plt.switch_backend("agg")
    with plt.rc_context():
        variables, drawn = runpy.run_path(str(GALLERY / f"{name}.py")), io.BytesIO()
        variables["figure"].savefig(drawn, dpi=120)
    plt.close("all")
    image = (
        Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    )
    image.save(folder / f"{name}.png", optimize=True)
    return variables


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no picture called {min(unknown)}. Choose from {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        redraw(name, FIGURES)
        print(FIGURES / f"{name}.png")
