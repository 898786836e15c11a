"""Column expressions, and the functions that they call."""
