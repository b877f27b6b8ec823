import fcntl
import os
import struct
import termios
from contextlib import closing

import pytest
import serial

from notwho.common.serial_line import open_line

RESET = {"dtr": False, "rts": True}


@pytest.fixture
def port():
    laptop, board = os.openpty()
    yield os.ttyname(board)
    os.close(laptop)
    os.close(board)


@pytest.fixture
def states(monkeypatch):
    """What DTR and RTS have been. As on a USB bridge, both come on when the port is opened."""
    seen, real = [{"dtr": True, "rts": True}], fcntl.ioctl

    def ioctl(descriptor, request, *arguments):
        if request not in (termios.TIOCMBIS, termios.TIOCMBIC):
            return real(descriptor, request, *arguments)
        name = "dtr" if arguments[0] == struct.pack("I", termios.TIOCM_DTR) else "rts"
        return seen.append(seen[-1] | {name: request == termios.TIOCMBIS})

    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    return seen


def closed(port):
    return closing(serial.serial_for_url(port, do_not_open=True))


def test_both_lines_go_off_without_passing_through_a_reset(port, states):
    with closed(port) as line:
        open_line(line, dtr=False, rts=False)
    assert states[-1] == {"dtr": False, "rts": False} and RESET not in states


def test_pyserial_alone_would_reset_the_board(port, states):
    with closed(port) as line:
        line.dtr = line.rts = False
        line.open()
    assert RESET in states


def test_a_port_without_such_lines_opens(port):
    with closed(port) as line:
        open_line(line, dtr=False, rts=False)
        assert line.is_open
