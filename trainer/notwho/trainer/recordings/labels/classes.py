"""What to do about classes that are too rare, or too few, to learn."""

from dataclasses import replace

import numpy as np

from notwho.common.errors import NotwhoError

from ...project.schema import Project
from ...windows import BLANK, Windows

MERGED = "other"


def settle_rare(project: Project, windows: Windows) -> tuple[Windows, list[str]]:
    """Keep, drop or merge rare public classes, judged by their training windows alone."""
    data = project.data
    names, counts = np.unique(windows.public[~windows.test], return_counts=True)
    rare = names[counts < data.min_windows]
    unseen = np.setdiff1d(windows.public, names)
    if not data.public or not len(rare) + len(unseen):
        return windows, []
    affected = np.isin(windows.public, [*rare, *unseen])
    if data.rare == "drop":
        windows, outcome = windows.select(~affected), "They are left out."
    elif data.rare == "merge":
        windows = replace(windows, public=np.where(affected, MERGED, windows.public))
        outcome = f"They are merged into {MERGED!r}."
    else:
        outcome = 'Record more, or set data.rare to "drop" or "merge".'
    listed = ", ".join(repr(str(name)) for name in [*rare, *unseen][:8])
    return windows, [
        f"{project.listing}: rare classes of {data.public!r}, with under {data.min_windows} "
        f"training windows: {listed}. {outcome}"
    ]


def check_classes(project: Project, windows: Windows) -> None:
    training = windows.select(~windows.test)
    if not len(training):
        raise NotwhoError(
            f"{project.listing}: leaves no labelled window to train on. Check its labels and split."
        )
    labels = {project.data.public: training.public} if project.events is None else {}
    for name, classes in (labels | windows.private).items():
        if len(known := set(np.unique(classes)) - {BLANK}) < 2:
            where = " for training" if name in labels and windows.test.any() else ""
            raise NotwhoError(
                f"{project.listing}: {name!r} has one class only{where}, {''.join(known)!r}. "
                "Add recordings of another."
            )
