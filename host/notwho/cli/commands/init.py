from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the recordings.")],
    public: Annotated[str | None, typer.Option(help="The label that the host may learn.")] = None,
    private: Annotated[list[str] | None, typer.Option(help="A label to hide. Repeatable.")] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", min=1e-5, max=1e5, help="The project's rate.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key of [read].")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace project.toml.")] = False,
) -> None:
    """Draft project.toml and recordings.csv from a folder of recordings."""
    from notwho.trainer.drafting import draft_project
    from notwho.trainer.project.schema import reading_from

    project, guesses = draft_project(
        folder,
        reading_from(settings or []),
        public=public,
        private=tuple(private or ()),
        rate_hz=rate,
        replace=force,
    )
    print(f"Wrote {project}. Check what was guessed:")
    for guess in guesses:
        print(f"- {guess}")
    print(f"Next: notwho train {project} -o model.notwho")
