import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..output import print_table, progress


def command(
    file: Annotated[Path, typer.Argument(help="A recording: a file, a zip or a folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    project: Annotated[Path | None, typer.Option(help="Read it as this project would.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key of [read].")
    ] = None,
) -> None:
    """Show what is understood of a recording."""
    from notwho.trainer.project.schema import load_project, reading_from
    from notwho.trainer.recordings.describe import describe, survey

    reading, expected_hz, labels = reading_from(settings or []), None, []
    if project:
        loaded = load_project(project)
        # What is set here outranks the project's patterns too.
        reading = loaded.read.model_copy(update={"files": {**loaded.read.files, "**": reading}})
        expected_hz, labels = loaded.data.rate_hz, loaded.label_columns
    found = describe(survey(file, reading, expected_hz, labels))
    for table in found["tables"]:
        for warning in table["warnings"]:
            progress(f"warning: {warning}")
        if not as_json:
            _print(table)
    if as_json:
        print(json.dumps(found, indent=2))


def _print(table: dict[str, Any]) -> None:
    print(f"{table['place']}: {table['rows']:,} rows")
    if layout := table["layout"]:
        header = f"header on line {layout['header_line']}" if layout["header_line"] else "no header"
        print(
            f"Layout: {header}, rows from line {layout['first_line']}, "
            f"separator {layout['separator']!r}, decimal mark {layout['decimal']!r}"
        )
    if layout.get("monitor_stamps"):
        print("Left out: the monitor's stamps, which tell only when each line arrived")
    if time := table["time"]:
        unit = f" in {time['unit']}" if time["unit"] else ""
        print(
            f"Time: {' + '.join(time['columns'])}{unit}{' (guessed)' * time['guessed']}, "
            f"{table['rate_hz']:.4g} Hz, {time['seconds']:,g} s, gaps: {time['gaps']}, "
            f"rows with no time: {time['blank']}"
        )
    else:
        stated = table["stated_rate_hz"]
        print(f"Time: no column{f'; the file states {stated:g} Hz' if stated else ''}")
    if table["other_columns"]:
        print(f"Not channels: {', '.join(table['other_columns'])}")
    print_table(
        ("Channel", "Unit", "Min", "Mean", "Max", "Blank"),
        (["" if cell is None else cell for cell in row.values()] for row in table["channels"]),
    )
