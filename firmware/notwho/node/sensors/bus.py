"""The I2C bus on the pins that the board's profile names."""

import machine


def open_i2c(board: dict) -> "machine.I2C":
    pins = board["i2c"]
    return machine.I2C(
        pins["id"], scl=machine.Pin(pins["scl"]), sda=machine.Pin(pins["sda"]), freq=pins["freq"]
    )
