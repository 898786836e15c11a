"""The back ends of one machine: a pool of worker processes, or the calling process."""
