"""The page's charts, as SVG images. Labels are users' text, so none is read as mathematics."""

import base64
import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ..verdict import duration
from .document import Json

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser has the glyphs of every script
    "svg.hashsalt": "notwho",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_ATTACK, _FLOOR, _PUBLIC, _RUN = "#b3401c", "#555555", "#1f6699", "#e8a488"


def _address(figure: Figure) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


@matplotlib.rc_context(_STYLE)
def watching_chart(label: Json) -> str:
    curve = label["curve"]
    times, attack, floor = ([one[key] for one in curve] for key in ("seconds", "attack", "floor"))
    low, high = zip(*(one["interval"] for one in curve), strict=True)
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, attack, "o-", color=_ATTACK, label="best attacker", clip_on=False)
    axes.fill_between(times, low, high, color=_ATTACK, alpha=0.12, lw=0, label="95% interval")
    axes.plot(times, floor, "s--", color=_FLOOR, label="floor", clip_on=False)
    axes.axhline(label["chance"], color=_FLOOR, lw=0.8, ls=":", label="guessing")
    axes.set(xscale="log", ylim=(0, 1), xlabel="Time watched", ylabel="Right answers")
    axes.set_xticks(times, [duration(time) for time in times])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return _address(figure)


@matplotlib.rc_context(_STYLE)
def comparison_chart(report: Json) -> str:
    rows, names = report["comparison"], list(report["private"])
    places = np.arange(len(rows))
    lines = -(-(len(names) + 1) // 3)
    figure = Figure((9, lines * (1.2 + 0.4 * len(rows))), layout="constrained")
    panels = figure.subplots(lines, min(len(names) + 1, 3), sharey=True, squeeze=False).ravel()
    panels[0].barh(places, [row["public"] or 0 for row in rows], 0.6, color=_PUBLIC)
    panels[0].set_title("Right answers (more is better)", fontsize=10)
    panels[0].set_yticks(places, [row["name"] for row in rows])
    panels[0].invert_yaxis()
    bars = ("leak", "window_seconds", -0.18, _ATTACK), ("run_leak", "run_seconds", 0.18, _RUN)
    for panel, name in zip(panels[1:], names, strict=False):
        for key, watched, shift, colour in bars:
            leaks = [max(row["private"][name][key] or 0, 0) for row in rows]
            legend = f"after {duration(report[watched])}"
            panel.barh(places + shift, leaks, 0.36, color=colour, label=legend)
        panel.set_title(f"Leak of {name} (less is better)", fontsize=10)
        panel.legend(frameon=False, loc="lower right")
    for panel in panels:
        panel.set_xlim(0, 1)
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    for panel in panels[len(names) + 1 :]:
        panel.set_visible(False)
    return _address(figure)
