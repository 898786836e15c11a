"""Frames: tables of Arrow columns. Importing any module in here imports pyarrow."""
