"""The files of `Dataset.save` and of checkpoints. docs/pipelines.md describes the format."""
