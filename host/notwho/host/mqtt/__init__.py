"""Publishing to an MQTT broker, for Home Assistant and others."""
