"""The public API. It builds plans, and holds no execution logic."""
