"""The parts of `whole_node.py`."""
