"""Small projects with short, rare events, among others that are like them in part.

A fall is a jolt and then lying. A jump has the jolt alone, and lying down has no jolt. A shake
is a second kind of event.
"""

import numpy as np

RATE_HZ, WINDOW, HOP = 20, 80, 10
_EPISODE = 14 * RATE_HZ
_ACTS = ("fall", "jump", "shake", "lie")


def _episode(act, random):
    """Samples, and the second at which the act is at its height."""
    seconds, at = np.arange(_EPISODE) / RATE_HZ, random.uniform(4.5, 6)
    down = np.interp(seconds - at, [-1.5 if act == "lie" else -0.3, 0, 4, 7], [0, 1, 1, 0])
    tilt = down * np.pi / 2 * (act in ("fall", "lie"))
    samples = np.column_stack([np.cos(tilt), np.sin(tilt), 0 * tilt])
    if act in ("fall", "jump"):
        samples[:, 0] += random.uniform(2, 3) * np.exp(-(((seconds - at) / 0.1) ** 2))
    if act == "shake":
        samples[:, 2] += 1.5 * np.sin(40 * seconds) * (abs(seconds - at) < 0.5)
    return samples + random.normal(0, 0.05, samples.shape), at


def write_falls(
    folder, *, people=6, rounds=3, alarms='classes = ["fall"]', nodes="", extra="", brief=True
):
    """One recording for each person, of whom the last two are held out. Gives the project.

    A `brief` training is quick, and learns the node the right way up only.
    """
    steps = "steps = 150\nrotation_degrees = 0" if brief else "steps = 500"
    random = np.random.default_rng(0)
    listing, events = ["file,person,split"], ["file,start,end,activity"]
    for person in range(people):
        parts = []
        for index, act in enumerate(_ACTS * rounds):
            samples, at = _episode(act, random)
            parts.append(samples)
            at += index * _EPISODE / RATE_HZ
            if act in ("fall", "shake"):
                events.append(f"p{person}.csv,{at - 0.5:.2f},{at + 0.5:.2f},{act}")
        samples = np.vstack(parts)
        samples = np.hstack([samples, samples[:, ::-1]])
        header = "ax,ay,az,bx,by,bz"
        np.savetxt(folder / f"p{person}.csv", samples, "%.3f", ",", header=header, comments="")
        listing.append(f"p{person}.csv,p{person},{'test' if person >= people - 2 else 'train'}")
    (folder / "recordings.csv").write_text("\n".join(listing) + "\n")
    (folder / "events.csv").write_text("\n".join(events) + "\n")
    (folder / "project.toml").write_text(
        f'[data]\nrecordings = "recordings.csv"\nrate_hz = {RATE_HZ}\nwindow = {WINDOW}\n'
        f'hop = {HOP}\npublic = "activity"\n'
        f'[nodes.belt]\nchannels = ["ax", "ay", "az"]\n{nodes}\n'
        '[labels.activity]\nintervals = "events.csv"\ndefault = "other"\n'
        f"[alarms]\n{alarms}\n[mnpt]\n{steps}\nlayers = [16]\n{extra}\n"
    )
    return folder / "project.toml"
