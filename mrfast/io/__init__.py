"""Files in and out: listing, splitting, decoding, writing and committing."""
