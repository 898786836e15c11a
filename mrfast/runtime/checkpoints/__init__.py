"""Checkpoints: saved results that a later run uses, if nothing they depend on has changed."""
