"""What a node does with its samples: one role for each sender."""
