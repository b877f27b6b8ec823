"""Opening a board's serial port without resetting the board."""

import errno
import sys

import serial


def open_line(line: serial.Serial, *, dtr: bool, rts: bool) -> None:
    """Open a port that is set up but closed, and leave DTR and RTS as given.

    Most boards are reset while RTS is on and DTR is off. Linux and macOS turn both on as a port
    opens, and pyserial would then turn DTR off first.
    """
    line.dtr, line.rts = dtr or sys.platform != "win32", rts
    line.open()
    try:
        line.dtr = dtr
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTTY):  # a pseudo-terminal has no such lines
            line.close()
            raise
