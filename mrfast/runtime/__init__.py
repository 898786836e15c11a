"""Runs stages: one scheduler, over a back end that runs tasks and stores their blocks."""
