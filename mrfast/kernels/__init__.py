"""Compiled kernels. They work on columns of bytes; only the codecs see Python objects."""
