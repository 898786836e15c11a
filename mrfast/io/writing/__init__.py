"""Writes part files, and commits an output folder whole or not at all."""
