"""Small projects on disk, in which both the activity and the person can be learnt.

The activity sets how fast and how hard the sensors swing. The person sets an offset on each
channel, and `side` (left for even people) follows from the person.
"""

from pathlib import Path

import numpy as np

RATE_HZ, WINDOW, HOP = 25, 32, 16
ACTIVITIES = ("rest", "walk", "run", "jump", "cycle", "climb")
LAYOUTS = {  # node: the node that it sends to
    "single": {"wrist": None},
    "star": {"torso": None, "arm": None, "leg": None},
    "head": {"torso": None, "arm": "torso", "leg": "torso"},
    "chain": {"torso": None, "arm": "torso", "leg": "arm"},
}


def write_project(
    folder,
    layout="single",
    *,
    activities=3,
    people=4,
    trials=2,
    rows=400,
    private=("person",),
    split=True,
    data="",
    node="",
    extra="",
    seed=0,
):
    """Write recordings, their list and `project.toml`, and return the project's path.

    The last trial is the test set. `data`, `node` and `extra` are TOML added to `[data]`, to
    every node and to the end. Recordings are `ACTIVITY/pPERSON_tTRIAL.csv`.
    """
    folder = Path(folder)
    nodes = {name: [f"{name}_a{axis}" for axis in "xyz"] for name in LAYOUTS[layout]}
    channels = [channel for names in nodes.values() for channel in names]
    random = np.random.default_rng(seed)
    offsets = random.normal(0, 0.5, (people, len(channels)))
    reach = random.uniform(0.7, 1.3, (activities, len(channels)))
    seconds = np.arange(rows)[:, None] / RATE_HZ
    listing = ["file,activity,person,side" + ",split" * split]
    for kind, person, trial in np.ndindex(activities, people, trials):
        phase = random.uniform(0, 2 * np.pi, len(channels))
        swing = (0.2 + 0.7 * kind) * reach[kind] * np.sin(2 * np.pi * (1 + kind) * seconds + phase)
        samples = swing + offsets[person] + random.normal(0, 0.1, swing.shape)
        name = f"{ACTIVITIES[kind]}/p{person}_t{trial}.csv"
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name, samples, "%.3f", ",", header=",".join(channels), comments="")
        row = [name, ACTIVITIES[kind], f"p{person}", ("left", "right")[person % 2]]
        listing.append(",".join(row + ["test" if trial == trials - 1 else "train"] * split))
    (folder / "recordings.csv").write_text("\n".join(listing) + "\n")

    text = (
        f'[data]\nrecordings = "recordings.csv"\nrate_hz = {RATE_HZ}\nwindow = {WINDOW}\n'
        f'hop = {HOP}\npublic = "activity"\nprivate = {list(private)}\n{data}\n'
    )
    for name, head in LAYOUTS[layout].items():
        text += f"[nodes.{name}]\nchannels = {nodes[name]}\n{node}\n"
        text += f'sends_to = "{head}"\n' if head else ""
    (folder / "project.toml").write_text(text + extra + "\n")
    return folder / "project.toml"
