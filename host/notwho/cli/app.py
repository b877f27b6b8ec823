"""Gathers the commands, and turns a fault that the user can mend into one line."""

import importlib
import pkgutil
import sys
import warnings

import typer

from notwho.model.errors import NotwhoError, NotwhoWarning

from . import commands
from .output import progress

app = typer.Typer(
    help="What happened, not who: train, audit, flash and serve private sensor nodes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can show keys
)


@app.callback()
def _options() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module.name)
    else:
        app.command(_module.name)(_command)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    progress(f"warning: {message}")


def main() -> None:
    warnings.showwarning = _show_warning
    warnings.simplefilter("default", NotwhoWarning)
    try:
        app(prog_name="notwho")
    except NotwhoError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
