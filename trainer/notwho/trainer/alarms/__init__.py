"""Training for `[alarms]`, and how well a model's alarms do."""
