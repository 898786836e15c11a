"""Buffers, columns of byte strings, checksums and the system calls beneath them."""
