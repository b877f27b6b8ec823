"""The clock, the flash and randomness: where the chip, the unix port and CPython differ."""
