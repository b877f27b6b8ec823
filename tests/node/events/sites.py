"""Small event and filtered projects on disk, and their models."""

import numpy as np

from notwho.trainer.project.schema import load_project
from notwho.trainer.recordings import load_windows, read_windows
from notwho.trainer.training import train
from tests.support.projects import write_project

NAMES = "abcde"
LEVEL = np.array([20.0, 50.0])
NOISE = 0.1


def ring(nodes, reach=2):
    """`[events.neighbours]`, in which each node asks the next few."""
    names = NAMES[:nodes]
    asks = {n: [names[(at + k + 1) % nodes] for k in range(reach)] for at, n in enumerate(names)}
    return "[events.neighbours]\n" + "".join(f"{n} = {asked}\n" for n, asked in asks.items())


def normal_readings(rows, nodes, seed=0):
    """Rows by nodes by two channels."""
    return LEVEL + np.random.default_rng(seed).normal(0, NOISE, (rows, nodes, 2))


def eventful_readings(rows, nodes, seed=1, share=0.15):
    """Events of all sizes, so that some lie near a threshold. None comes during the warm-up."""
    random = np.random.default_rng(seed)
    jumps = random.uniform(-1.5, 1.5, (rows, nodes, 2)) * (random.random((rows, nodes, 2)) < share)
    jumps[:10] = 0
    return normal_readings(rows, nodes, seed) + jumps


def write_readings(path, readings):
    header = ",".join(f"{name}_{kind}" for name in NAMES[: readings.shape[1]] for kind in "th")
    np.savetxt(path, readings.reshape(len(readings), -1), "%.3f", ",", header=header, comments="")
    return path


def event_project(folder, extra="", nodes=3, window=1, rate_hz=1):
    """`extra` starts inside `[events]`."""
    folder.mkdir(exist_ok=True)
    write_readings(folder / "normal.csv", normal_readings(300, nodes))
    (folder / "recordings.csv").write_text("file\nnormal.csv\n")
    text = (
        f'[data]\nrecordings = "recordings.csv"\nrate_hz = {rate_hz}\nwindow = {window}\nhop = 1\n'
    )
    text += "".join(f'[nodes.{n}]\nchannels = ["{n}_t", "{n}_h"]\n' for n in NAMES[:nodes])
    (folder / "project.toml").write_text(f"{text}[events]\n{extra}\n")
    return folder / "project.toml"


def trained(path, method="mnpt"):
    project = load_project(path)
    return train(project, load_windows(project), method)


def event_model(folder, extra="", **shape):
    return trained(event_project(folder, extra, **shape))


def windows_of(folder, model, readings, name="played.csv"):
    return read_windows(write_readings(folder / name, readings), model)


def filtered_model(folder, fields="", layout="single", method="mnpt"):
    """The model, and its test windows. `fields` starts inside `[fields]`."""
    path = write_project(
        folder,
        layout,
        rows=200,
        node="code_size = 4\ncode_bits = 6",
        extra=f"[mnpt]\nsteps = 60\n[fields]\n{fields}",
    )
    windows = load_windows(load_project(path))
    return trained(path, method), windows.select(windows.test)
