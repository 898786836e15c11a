"""Window functions: their expressions, their relation, and the code that computes them."""
