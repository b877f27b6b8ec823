"""The built-in drivers, each by its class's path. Any other is the user's `sensor_NAME.py`."""

DRIVERS = {
    "mpu6050": "sensors.paced.Sensor",
    "adc": "sensors.adc.Sensor",
    "digital": "sensors.digital.Sensor",
}


def has_only_a_fifo(channels: list) -> bool:
    return {channel.get("driver") for channel in channels} == {"mpu6050"}
