"""Both sides of a shuffle, for rows that come from Arrow columns and go back to them."""
