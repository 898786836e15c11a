"""The inner loops of the shuffle: partitioning, sorting, merging, grouping and folding."""
