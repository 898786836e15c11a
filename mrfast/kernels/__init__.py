"""Compiled kernels that every front door shares. Those of Frames and Streaming live with them."""
