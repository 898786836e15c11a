"""Compiled kernels that only Hadoop Streaming uses."""
