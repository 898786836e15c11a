"""The shuffle. Map tasks combine and scatter; reduce tasks fetch, then fold, sort or group."""
