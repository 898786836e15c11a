"""Reads and writes table files as Arrow batches."""
