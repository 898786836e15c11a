"""The operations of a Frame's plan, and how each is lowered to plan nodes."""
