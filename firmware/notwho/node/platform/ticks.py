"""Milliseconds that wrap at 2**30, as on the chip. Every interpreter uses this same arithmetic.

No intermediate value leaves the chip's 31-bit small integers, so nothing allocates.
"""

MASK = 0x3FFFFFFF
HALF = 0x20000000


def after(moment: int, delay: int) -> int:
    """The moment `delay` ms after `moment`. The delay may be negative."""
    if delay < 0:
        return (moment + delay) & MASK
    return (moment - MASK - 1 + delay) & MASK


def since(now: int, moment: int) -> int:
    """The time since `moment`, negative if it is still to come. Good for six days each way."""
    span = (now - moment) & MASK
    return span if span < HALF else span - MASK - 1
