"""Kernels that compute one value for each row: arithmetic, calendars, casts and strings."""
