"""The classic MapReduce programs, written on the public API."""
