"""Plans: a graph of nodes that is turned, one stage at a time, into tasks."""
