"""Plans the operations that need a shuffle. The code that their tasks run is in mrfast.shuffle."""
