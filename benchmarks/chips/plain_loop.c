/* What a C programmer would write: the yardstick for the viper product. */
#include <stdint.h>

void multiply(const int8_t *weights, const int16_t *inputs, int32_t *sums) {
    for (int row = 0; row < ROWS; row++) {
        int32_t total = 0;
        for (int column = 0; column < COLUMNS; column++)
            total += *weights++ * inputs[column];
        sums[row] = total;
    }
}
