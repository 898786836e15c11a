"""Ordinary programs, written as users write them, with no thought for what mrfast can compile.

Each module here is one case of the `programs` suite, and needs no registering. It has:

- a docstring, whose first line is the case's title;
- `INPUTS`, from `benchmarks.program_inputs`;
- `with_mrfast(run)` and `with_pyspark(run)`, which call the same functions;
- `SQL`, the same job for DuckDB, over the tables in `benchmarks.program_inputs.TABLES`;
- optionally `ANSWER`, if the lines of two right results may differ by rounding or spacing;
- `WRITTEN_AFTER_TUNING = True`, if it was written with no knowledge of the compiler and the
  compiler has not been tuned on it. The summary also shows these by themselves. Remove the mark
  from a program once the compiler is changed for its sake.

If Tuplex can express the job, add a function of the module's name to
`benchmarks/tuplex_programs.py`, and set `IN_TUPLEX = True`.
"""
