"""Rewrites a Frame's plan: predicate pushdown, pruning and join order."""
