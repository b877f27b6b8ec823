"""Updates over the air. A node holds this package in RAM only while it has one to deal with."""
