"""Carries out statements, as Frame operations and changes to the warehouse."""
