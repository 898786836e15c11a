"""Exact conversions: between Arrow types, and to and from Python, NumPy and pandas."""
