"""Turns a plan, which is a graph of nodes, into stages. docs/architecture.md has the glossary.

nodes -> rewrite.py -> planner.py calls each node's `expand` -> flows -> stages -> tasks
"""
