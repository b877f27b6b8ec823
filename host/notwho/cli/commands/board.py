import contextlib
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import typer

from notwho.common.errors import NotwhoError

from ..output import progress


def command(
    image: Annotated[
        Path | None, typer.Option(help="Keep the board's flash in this file between runs.")
    ] = None,
    link: Annotated[
        Path | None, typer.Option(help="Make this path a link to the port, as a steady name.")
    ] = None,
    heap_kb: Annotated[int, typer.Option(min=32, max=65536, help="MicroPython's heap.")] = 256,
) -> None:
    """Run a virtual board until Ctrl-C, and print its serial port."""
    from notwho.boards.virtual.micropython import find_micropython

    find_micropython()  # refuses on Windows, before the POSIX imports can fail
    from notwho.boards.virtual.board import VirtualBoard

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        if image is None:
            progress("This board's install is lost when it stops. Keep it with --image FILE.")
        image = image or Path(stack.enter_context(tempfile.TemporaryDirectory()), "flash.img")
        board = stack.enter_context(VirtualBoard(image, heap_kb=heap_kb))
        if link:
            _make_link(link, board.port)
            stack.callback(link.unlink, missing_ok=True)
        print(link or board.port, flush=True)
        progress("The board is on. Flash it with --board virtual; Ctrl-C cuts its power.")
        threading.Event().wait()


def _make_link(link: Path, port: str) -> None:
    if link.is_symlink() and str(link.readlink()).startswith("/dev/"):
        # A killed board leaves its link. That port is gone, or has since been made anew.
        if link.exists() and link.stat().st_ctime_ns <= link.lstat().st_mtime_ns:
            raise NotwhoError(f"{link}: is the port of another board. Name another in --link.")
        link.unlink()
    try:
        link.symlink_to(port)
    except OSError as error:
        raise NotwhoError(f"{link}: {error.strerror}. Name another path in --link.") from None
