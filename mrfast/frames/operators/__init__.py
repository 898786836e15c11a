"""What tasks run on record batches: aggregation, hash joins and top-n."""
