"""Reads and writes ORC, through pyarrow."""
