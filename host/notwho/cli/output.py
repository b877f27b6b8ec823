"""Results go to standard output; progress, warnings and errors to standard error."""

import sys
from collections.abc import Iterable, Sequence


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(str(cell) for cell in row))
    # Cells hold users' names, which must not be read as markup or cut short in a pipe.
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
