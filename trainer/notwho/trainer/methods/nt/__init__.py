"""NT: sparse codes from a discriminative and an ambiguous map, learned together."""
