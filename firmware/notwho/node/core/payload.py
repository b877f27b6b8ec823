"""A payload that has arrived. One object is reused, so that handing it on allocates nothing."""


class Payload:
    """`length` bytes of `body`, from `start`. `window` is set once the stamp has been read."""

    def __init__(self) -> None:
        self.peer = self.kind = self.window = self.start = self.length = 0
        self.body = bytearray(0)
