"""The clauses of a SELECT that take a module of their own to translate."""
