"""The machine that runs compiled programs over the engine's buffers, and its values."""
