"""mrfast against its peers, side by side on the same files. Run `python -m benchmarks --help`."""
