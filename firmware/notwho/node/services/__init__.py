"""What a node does beside its role. Each is loaded only where it is needed."""
