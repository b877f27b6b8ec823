"""Starts hosts cheaply, by forking a process that has done its imports and has no threads.

For each line on standard input it forks a host, which prints its pid and UDP port and then
"window label" for each detection. "ended" follows when that host is gone.
"""

import os
import sys
from pathlib import Path

from notwho.host.events import Detection
from notwho.host.service.embedded import RunningHost
from notwho.host.settings import Settings
from notwho.host.storage import writer


def say(text):
    os.write(1, f"{text}\n".encode())


def show(event):
    if isinstance(event, Detection):
        say(f"{event.window} {event.label}")


if __name__ == "__main__":
    writer.FLUSH_SECONDS = 0.005  # so that kills fall in these writes too
    for _ in sys.stdin:
        if pid := os.fork():
            os.waitpid(pid, 0)
            say("ended")
            continue
        folders = [Path(folder) for folder in sys.argv[1:]]
        with RunningHost(folders, Settings(udp=(("127.0.0.1", 0),)), show) as host:
            say(f"{os.getpid()} {host.udp_addresses[0][1]}")
            host.wait()
