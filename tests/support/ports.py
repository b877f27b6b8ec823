"""Ports for programs that must be told their port before they bind it."""

import random
import socket
from contextlib import ExitStack, contextmanager

# Below those that systems hand out, and those that the rig picks.
_PORTS = range(12_000, 20_000)


@contextmanager
def reserved_address(kind):
    """A loopback address that stays free for a socket of this kind, also between two binds.

    The same port of the other kind is held meanwhile, which keeps other tests from choosing it.
    """
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        with ExitStack() as stack:
            kinds = socket.SOCK_DGRAM, socket.SOCK_STREAM
            probes = {each: stack.enter_context(socket.socket(type=each)) for each in kinds}
            try:
                for probe in probes.values():
                    probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            probes[kind].close()
            yield "127.0.0.1", port
            return
