"""Translates Python functions into the machine's instructions, by following their bytecode."""
