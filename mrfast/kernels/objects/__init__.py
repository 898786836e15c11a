"""Kernels that handle Python objects: the codecs for keys, values and pairs."""
