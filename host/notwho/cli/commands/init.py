from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the recordings.")],
    public: Annotated[str | None, typer.Option(help="The label that the host may learn.")] = None,
    private: Annotated[
        list[str] | None, typer.Option(help="Labels to hide, as in age,sex. Repeatable.")
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(help='What the paths say, as in "{person}/{activity}_{trial}_{sensor}.csv".'),
    ] = None,
    intervals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of labelled intervals.")
    ] = None,
    interval_columns: Annotated[
        str,
        typer.Option(metavar="NAMES", help="Its columns, as in trial,activity,first_row,last_row."),
    ] = "",
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", min=1e-5, max=1e5, help="The project's rate.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key of [read].")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace project.toml.")] = False,
) -> None:
    """Draft project.toml and recordings.csv from a folder of recordings."""
    from notwho.trainer.drafting import Options, draft_project
    from notwho.trainer.project.schema import reading_from

    options = Options(
        reading=reading_from(settings or []),
        public=public,
        private=_names(",".join(private or ())),
        rate_hz=rate,
        pattern=pattern,
        intervals=intervals,
        interval_columns=_names(interval_columns),
        replace=force,
    )
    project, guesses = draft_project(folder, options)
    print(f"Wrote {project}. Check what was guessed:")
    for guess in guesses:
        print(f"- {guess}")
    print(f"Next: notwho train {project} -o model.notwho")


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))
