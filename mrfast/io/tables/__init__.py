"""Parquet, CSV and JSON Lines files, as Arrow batches. Importing any of these imports pyarrow."""
