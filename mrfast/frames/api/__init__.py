"""The Frame class, its readers and writers, and how its actions are run."""
