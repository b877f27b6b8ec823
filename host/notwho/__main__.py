"""The entry point. It imports little, so that Ctrl-C is in hand before the slow imports."""

import signal
import sys


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)
    try:
        from notwho.cli import app

        app.main()
    except (KeyboardInterrupt, Exception):
        # A library that is interrupted while it loads may raise any error of its own.
        if not interrupted:
            raise
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
