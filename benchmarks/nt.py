"""NT on images and on motion, against the paper and the baselines.

python benchmarks/nt.py --data DIR [--only images|speed|motion|enrolment] [--images FILE.npz]
"""

import argparse
import sys
import warnings
from pathlib import Path

from methods.nt import images, motion
from report import Target, finish

from notwho.common.errors import NotwhoError, NotwhoWarning

PARTS = ("images", "speed", "motion", "enrolment")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="holds coil20.npz, motionsense/ and dsads/")
    parser.add_argument("--only", action="append", choices=PARTS, help="run just this part")
    parser.add_argument(
        "--images",
        type=Path,
        help="measure this set instead, with no targets: an .npz file of `images` and `label`",
    )
    parser.add_argument("--size", type=int, default=600, help="values in an image's code")
    options = parser.parse_args()
    if options.images:
        images.accuracy_table(*images.load(options.images), options.size)
        return
    if options.data is None:
        parser.error("give --data DIR or --images FILE")
    warnings.simplefilter("ignore", NotwhoWarning)
    coil = options.data / "coil20.npz"
    parts = {
        "images": lambda: images.coil_accuracy(coil, options.size),
        "speed": lambda: images.coil_speed(coil),
        "motion": lambda: motion.motionsense(options.data / "motionsense" / "pocket.toml"),
        "enrolment": lambda: motion.enrolment(options.data / "dsads" / "star.toml"),
    }
    targets: list[Target] = []
    for part in options.only or PARTS:
        targets += parts[part]()
    finish(targets)


if __name__ == "__main__":
    try:
        main()
    except NotwhoError as error:
        sys.exit(f"error: {error}")
