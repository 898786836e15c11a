"""Cuts text into lines and words, and renders records as text."""
