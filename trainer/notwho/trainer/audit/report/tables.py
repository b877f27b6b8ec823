"""An audit's figures as rows of text, for the terminal and for the page."""

from typing import NamedTuple

from ..quick import cell
from ..verdict import duration
from .document import Json


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def watching_table(label: Json) -> Table:
    header = ["Watched", "Windows", "Chance", "Floor", "Attack", "95% interval", "Leak", "AUC"]
    rows = [
        [
            duration(found["seconds"]),
            str(found["windows"]),
            *map(cell, (label["chance"], found["floor"], found["attack"])),
            "{:.2f} to {:.2f}".format(*found["interval"]),
            cell(found["leak"], "+"),
            cell(found["auc"]),
            found["attacker"],
            found["protocol"],
        ]
        for found in label["curve"]
    ]
    return Table([*header, "Best attacker", "Learning and testing on"], rows)


def attackers_table(report: Json, label: Json) -> Table:
    short = [one for one in label["attacks"] if one["seconds"] <= report["run_seconds"]]
    names = dict.fromkeys(name for one in short for name in one["attackers"])
    header = ["Attacker", *(f"{duration(one['seconds'])}, {one['protocol']}" for one in short)]
    rows = [[name, *(cell(one["attackers"].get(name)) for one in short)] for name in names]
    return Table(header, [*rows, ["floor", *(cell(one["floor"]) for one in short)]])


def epsilon_table(label: Json) -> Table:
    rows = [
        [f"{one['delta']:g}", f"{one['epsilon']:.2f}", f"{one['epsilon_given_public']:.2f}"]
        for one in label["information_privacy"]
    ]
    return Table(["Delta", "Estimated epsilon", "With the public label known"], rows)


def comparison_table(report: Json) -> Table:
    times = duration(report["window_seconds"]), duration(report["run_seconds"])
    header = ["The host receives", "Public"]
    header += [f"{name} leak, {time}" for name in report["private"] for time in times]
    rows = [
        [row["name"], cell(row["public"])]
        + [cell(one[key], "+") for one in row["private"].values() for key in ("leak", "run_leak")]
        for row in report["comparison"]
    ]
    return Table(header, rows)


def reconstruction_sentence(report: Json) -> str:
    if not (found := report["reconstruction"]):
        return "The held-out windows are too few to try reconstructing the input."
    text = (
        f"One window's frames give back {found['frames']:.0%} of the variance of the nodes' input"
    )
    if report["public_label"]:
        text += f", and the true {report['public_label']} alone {found['floor']:.0%}"
    if found["gallery"] is not None:
        text += (
            f". The gallery gives back {found['gallery']:.0%} for the training windows it stores"
        )
    return text + "."
