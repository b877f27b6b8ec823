"""A part of the demo's recordings, for tests that train on them."""

from notwho.rig.wrist import load_arrays


def fewer_wrists(path):
    """Stands for `load_arrays`: two people to train on, two held out, 18 seconds a recording."""
    study = load_arrays(path)
    kept = [at for at, person in enumerate(study["subject"]) if person in (1, 2, 8, 9)]
    part = {key: [study[key][at] for at in kept] for key in ("X", "y", "subject", "side")}
    return study | part | {"X": [samples[:900] for samples in part["X"]]}
