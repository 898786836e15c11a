"""Runs jobs that were written for mrjob. Import `mrfast.mrjob.job` in place of `mrjob.job`.

`job`, `step`, `protocol`, `compat`, `util` and `py2` have mrjob's names. `runner` runs a job's
steps, `planning` translates each into a plan, and `tasks` has what the workers run.
"""
