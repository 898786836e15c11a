"""`mrfast run`."""

from typing import Any

import click

from mrfast.cli.job_file import load_job, make_job
from mrfast.cli.options import Assignments, Destination, assignments, text_program


@click.command("run")
@click.argument("job_file", metavar="JOB.py", type=click.Path(exists=True, dir_okay=False))
@click.option("--job", "name", metavar="CLASS", help="Which job, if the file has several.")
@assignments("--param", "parameters", help="Sets an attribute of the job. Repeatable.")
@click.option("--checkpoint-dir", metavar="DIR", help="Saves each step, so that a rerun skips it.")
@text_program
def command(
    job_file: str,
    inputs: tuple[str, ...],
    name: str | None,
    parameters: Assignments,
    checkpoint_dir: str | None,
    output: Destination,
    **decoding: Any,
) -> None:
    """Run the mrfast.Job that a Python file defines."""
    job = make_job(load_job(job_file, name), parameters)
    output.text(job.apply(inputs, checkpoint_dir=checkpoint_dir, **decoding))
