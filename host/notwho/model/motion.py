"""Which output of the motion sensor a channel's name suggests."""

import re

_MOTION = re.compile(
    r"(?:^|[^a-z])(?:(a|acc|accel|accelerometer|acceleration)|g|gyr|gyro|gyroscope|rotation_?rate)"
    r"[ _.-]?([xyz])(?: ?[(\[].*)?$"
)


def suggested_output(name: str) -> str | None:
    """One of ax, ay, az, gx, gy and gz, or None."""
    guess = _MOTION.search(name.lower())
    return ("a" if guess[1] else "g") + guess[2] if guess else None
