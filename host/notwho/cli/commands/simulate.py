import sys
from pathlib import Path
from typing import Annotated

import typer

from ..output import progress


def command(
    model: Annotated[Path, typer.Argument(help="A model from `notwho train`.")],
    files: Annotated[list[str], typer.Argument(help="Recordings.")],
) -> None:
    """Print what `encode` prints, but from virtual boards and the real host."""
    from notwho.model.file import load_model
    from notwho.rig.simulate import simulate
    from notwho.trainer.encoding import write_csv
    from notwho.trainer.recordings import read_all_windows

    loaded = load_model(model)
    recordings = read_all_windows(files, loaded)
    results = simulate(loaded, recordings, progress)
    write_csv(sys.stdout, loaded, list(zip(files, results, strict=True)))
