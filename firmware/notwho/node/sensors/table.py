"""The built-in drivers, each by its class's path. Any other is the user's `sensor_NAME.py`."""

WITH_FIFO = "mpu6050"
DRIVERS = {
    WITH_FIFO: "sensors.mpu6050.Sensor",
    "adc": "sensors.adc.Sensor",
    "digital": "sensors.digital.Sensor",
}
