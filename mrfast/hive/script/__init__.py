"""Reads a script into statements. Nothing here touches the warehouse."""
