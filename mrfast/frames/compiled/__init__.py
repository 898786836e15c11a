"""Connects Arrow columns to the machine that runs compiled Python functions."""
