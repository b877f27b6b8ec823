"""What one would first write in viper: the yardstick for the tuned product."""

import micropython


@micropython.viper
def multiply(weights: ptr8, inputs: ptr16, sums: ptr32, rows: int, columns: int):
    for row in range(rows):
        total = 0
        for column in range(columns):
            weight = (weights[row * columns + column] ^ 128) - 128
            total += weight * ((inputs[column] ^ 32768) - 32768)
        sums[row] = total
