"""Compiled kernels that work on Arrow arrays."""
