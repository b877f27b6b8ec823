import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    model: Annotated[Path, typer.Argument(help="A model from `notwho train`.")],
    files: Annotated[list[str], typer.Argument(help="Recordings.")],
) -> None:
    """Print, as CSV, what the host would receive and decide: each window, or period."""
    from notwho.model.file import load_model
    from notwho.trainer.encoding import receive, write_csv
    from notwho.trainer.recordings import read_all_windows

    loaded = load_model(model)
    recordings = zip(files, read_all_windows(files, loaded), strict=True)
    received = [(file, receive(loaded, windows)[0]) for file, windows in recordings]
    write_csv(sys.stdout, loaded, received)
