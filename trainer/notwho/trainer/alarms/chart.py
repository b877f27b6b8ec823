"""Events caught against false alarms an hour, as the threshold moves."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, PercentFormatter

_CURVE, _CHOSEN, _LIMIT = "#1f6699", "#b3401c", "#555555"


def alarm_figure(report: dict[str, Any]) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="False alarms an hour", ylabel="Events caught")
    rates = [point["false_per_hour"] for point in report["curve"]]
    shares = [point["caught_share"] or 0 for point in report["curve"]]
    axes.plot(rates, shares, ".-", color=_CURVE, label="other thresholds", clip_on=False)
    rate, share = report["false_per_hour"], report["caught_share"] or 0
    axes.hlines(share, *report["false_interval"], color=_CHOSEN, label="95% intervals")
    axes.vlines(rate, *report["caught_interval"], color=_CHOSEN)
    axes.plot(rate, share, "o", color=_CHOSEN, label="this model", clip_on=False)
    axes.axvline(report["limit_per_hour"], color=_LIMIT, ls="--", label="limit")
    axes.set_xscale("symlog", linthresh=report["limit_per_hour"])
    axes.set(xlim=(0, None), ylim=(0, 1))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure
