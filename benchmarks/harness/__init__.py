"""Runs cases, measures them and reports. It knows no particular job and no particular peer."""
