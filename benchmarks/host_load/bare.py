"""The yardstick: receive, find the key, decrypt, and nothing else.

It times only the draining of bursts that are already waiting, so a slow sender cannot slow it.
"""

import multiprocessing
import os
import socket
import time
from multiprocessing.connection import Connection

from cryptography.hazmat.primitives.ciphers.aead import AESCCM

_BURST = 128  # fits the smallest receive buffer


def _receive(orders: Connection, keys: dict[bytes, bytes]) -> None:
    ciphers = {link: AESCCM(key, 8) for link, key in keys.items()}
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        orders.send(port.getsockname())
        while count := orders.recv():
            start = time.process_time()
            for _ in range(count):
                frame = port.recv(256)
                ciphers[frame[1:6]].decrypt(frame[:9], frame[9:], None)
            orders.send(time.process_time() - start)


def bare_rate(nodes: int, frames: int) -> float:
    """Frames a second, with as many keys as the host has and frames of the same size."""
    keys = {os.urandom(5): os.urandom(16) for _ in range(nodes)}
    nonces = {b"\x10" + link + bytes(3): key for link, key in keys.items()}
    sealed = [
        nonce + AESCCM(key, 8).encrypt(nonce, bytes(9), None) for nonce, key in nonces.items()
    ]
    context = multiprocessing.get_context("spawn")
    orders, theirs = context.Pipe()
    receiver = context.Process(target=_receive, args=(theirs, keys), daemon=True)
    receiver.start()
    address, seconds, bursts = orders.recv(), 0.0, frames // _BURST
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        for burst in range(bursts):
            for at in range(burst * _BURST, (burst + 1) * _BURST):
                port.sendto(sealed[at % nodes], address)
            orders.send(_BURST)
            seconds += orders.recv()
    orders.send(0)
    receiver.join()
    return bursts * _BURST / seconds
