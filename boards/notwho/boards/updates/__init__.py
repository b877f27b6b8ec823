"""Updates over the air, as the laptop makes them."""
