"""The ways of learning a precoder."""
