"""From samples to a code, by the node's part of the model."""
