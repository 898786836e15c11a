"""Runs a chain of users' functions: divides it, compiles what it can, and interprets the rest."""
