"""Hadoop Streaming: translates a job's flags and settings into a plan for the engine."""
