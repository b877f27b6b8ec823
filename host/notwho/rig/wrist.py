"""The demo's recordings as a project: ten people doing shoulder exercises with a smartwatch.

They ship in the seglearn package (BSD licence; Burns and others, arXiv:1802.01489).
"""

import importlib.metadata
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from notwho.common.errors import NotwhoError
from notwho.common.files import write_atomic

HEAD, MEMBER = "accelerometer", "gyroscope"
_EXERCISES = {
    "PEN": "pendulum",
    "ABD": "abduction",
    "FEL": "forward_elevation",
    "IR": "internal_rotation",
    "ER": "external_rotation",
    "TRAP": "trapezius_extension",
    "ROW": "upright_row",
}
_FIRST_HELD_OUT = 8  # people 8, 9 and 10 are never trained on
_ARRAY_PARTS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("_codecs", "encode"),  # how protocol 2 spells bytes
}
_PROJECT = f"""\
[data]
recordings = "recordings.csv"
rate_hz = 50
window = 128
hop = 64
public = "exercise"
private = ["person", "side"]

[nodes.{HEAD}]
channels = ["ax", "ay", "az"]

[nodes.{MEMBER}]
channels = ["gx", "gy", "gz"]
sends_to = "{HEAD}"

[channels]
ax = {{ unit = "g" }}
ay = {{ unit = "g" }}
az = {{ unit = "g" }}
gx = {{ unit = "rad/s" }}
gy = {{ unit = "rad/s" }}
gz = {{ unit = "rad/s" }}
"""


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # its name since NumPy 2
        if (module, name) not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return super().find_class(module, name)


def load_arrays(path: Path) -> Any:
    """What a pickled .npy file holds, refusing any code that is not NumPy's own."""
    with path.open("rb") as file:
        try:
            np.lib.format.read_magic(file)
            np.lib.format.read_array_header_1_0(file)
            return _ArraysOnly(file).load().item()
        except (pickle.UnpicklingError, ValueError, EOFError) as error:
            raise NotwhoError(f"{path}: is not plain arrays ({error}). Reinstall it.") from None


def write_project(folder: Path) -> Path:
    """Write the recordings, their list and a project. Returns the project's path."""
    project = folder / "wrist.toml"
    if folder.exists() and any(folder.iterdir()):
        raise NotwhoError(f"{folder}: is not empty. Name a new folder.")
    # Importing seglearn would need an older scikit-learn; we want only its file.
    packaged = importlib.metadata.distribution("seglearn").locate_file("seglearn/data")
    study = load_arrays(Path(str(packaged), "watch_dataset.npy"))
    rows = []
    for samples, exercise, person, right in zip(
        study["X"], study["y"], study["subject"], study["side"], strict=True
    ):
        name, side = _EXERCISES[study["y_labels"][exercise]], "right" if right else "left"
        file = f"{name}/p{person:02}_{side}.csv"
        text = io.BytesIO()
        np.savetxt(text, samples, "%.4f", ",", header="ax,ay,az,gx,gy,gz", comments="")
        write_atomic(folder / file, text.getvalue())
        split = "test" if person >= _FIRST_HELD_OUT else "train"
        rows.append(f"{file},{name},p{person:02},{side},{split}\n")
    listing = "file,exercise,person,side,split\n" + "".join(sorted(rows))
    write_atomic(folder / "recordings.csv", listing.encode())
    write_atomic(project, _PROJECT.encode())
    return project
