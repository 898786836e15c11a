"""Tests against real servers. `make test-services` fetches those, and runs these."""
