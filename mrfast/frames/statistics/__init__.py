"""Percentiles, sketches and samples."""
