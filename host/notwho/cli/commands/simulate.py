import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..output import progress


def command(
    model: Annotated[Path, typer.Argument(help="A model from `notwho train`.")],
    files: Annotated[list[str], typer.Argument(help="Recordings.")],
    shares: Annotated[
        Path | None, typer.Option(help="In a crowd: write what the host received to this file.")
    ] = None,
) -> None:
    """Print what `encode` prints, but from virtual boards and the real host."""
    from notwho.common.errors import NotwhoError
    from notwho.model.file import load_model
    from notwho.model.senders.crowd import CrowdSender
    from notwho.model.senders.table import sender_of
    from notwho.rig.crowd import simulate_crowd, write_shares
    from notwho.rig.simulate import simulate
    from notwho.trainer.encoding import write_csv
    from notwho.trainer.recordings import read_all_windows

    loaded = load_model(model)
    recordings = read_all_windows(files, loaded)
    if isinstance(sender := sender_of(loaded), CrowdSender):
        if shares and shares.resolve() in {path.resolve() for path in (model, *map(Path, files))}:
            raise NotwhoError(f"{shares}: is an input, and would be lost. Name a new file.")
        totals, received = simulate_crowd(sender, recordings, progress)
        csv.writer(sys.stdout, lineterminator="\n").writerows(sender.total_table(totals))
        if shares:
            write_shares(shares, loaded, files, received)
        return
    if shares:
        raise NotwhoError(f'{model}: sends no shares. Train with send.mode = "crowd".')
    results = simulate(loaded, recordings, progress)
    write_csv(sys.stdout, loaded, list(zip(files, results, strict=True)))
