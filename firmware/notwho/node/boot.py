"""What `main.py` runs: build the node from the folder, and turn its loop for ever."""

import gc
import sys

from .configuration import exists, load_config
from .links import open_links
from .platform import system
from .platform.entropy import Entropy
from .platform.storage import Storage
from .platform.ticks import since
from .runtime import Node
from .wire.layout import WATCHDOG_RESET

_REPLAYS = ("replay.bin", "/sd/replay.bin")
_LONGEST_IDLE_MS = 10
_REPLAY_IDLE_MS = 50
_CRASH_PAUSE_MS = 10_000  # time to read the error and to break in; it also spares the flash


def _check_wire() -> None:
    """With a faulty cipher nothing may be sent at all. The test's code is not kept in RAM."""
    from . import selftest

    selftest.check_wire()
    del sys.modules[selftest.__name__]
    delattr(sys.modules[__name__.rpartition(".")[0]], "selftest")


def build(readiness: system.Readiness) -> Node:
    """The node that the working folder describes."""
    config = load_config()
    _check_wire()
    entropy = Entropy()
    source = replay = None
    replays = [path for path in _REPLAYS if exists(path)]
    if replays:
        from binascii import unhexlify

        from .replay import Replay

        replay = Replay(replays[0], unhexlify(config["model"]))
    elif config["channels"]:
        from .sensors import open_source

        source = open_source(config)
        source.poll(system.now_ms())  # loads the drivers while there is most room to compile
    links = open_links(config, readiness)
    return Node(config, links, source, Storage(), entropy.draw, system.now_ms(), replay)


def serve(watchdog: system.Watchdog) -> None:
    readiness = system.Readiness()
    node = build(readiness)
    node.upkeep.health.flag(WATCHDOG_RESET, watchdog.fired)
    config, schedule = node.config, node.schedule
    idle_ms = max(1, min(_LONGEST_IDLE_MS, int(250 / config["rate_hz"])))
    if node.replay and not config["padding"] and (system.MICROPYTHON or "udp" in config["links"]):
        idle_ms = _REPLAY_IDLE_MS
    gc.collect()
    if system.MICROPYTHON:
        gc.threshold(-1)
    watchdog.start()
    while True:
        node.step(system.now_ms())
        watchdog.feed()
        wait_ms = idle_ms
        if schedule.running:
            wait_ms = max(0, min(idle_ms, since(schedule.due, system.now_ms())))
        if node.replay:
            readiness.wait(wait_ms)
        else:  # the chip polls by its 10 ms tick, which would jolt the sampling
            system.sleep_ms(wait_ms)


def run() -> None:
    """Ctrl-C ends it and leaves the REPL. After any other error the board starts again."""
    watchdog = system.Watchdog()
    try:
        serve(watchdog)
    except Exception as error:
        if system.MICROPYTHON:
            sys.print_exception(error)
            system.sleep_ms(_CRASH_PAUSE_MS)
            system.reset()
        raise
    finally:
        watchdog.park()
