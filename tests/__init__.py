"""The tests, and the helpers that they share. Workers import them too."""
