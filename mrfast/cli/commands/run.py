import click

from mrfast.cli.job_file import load_job, make_job
from mrfast.cli.options import (
    Assignments,
    Destination,
    assignments,
    engine_options,
    inputs,
    output_options,
    text_options,
)


@click.command("run")
@click.argument("job_file", metavar="JOB.py", type=click.Path(exists=True, dir_okay=False))
@inputs
@click.option("--job", "name", metavar="CLASS", help="Which job, if the file has several.")
@assignments("--param", "parameters", help="Sets an attribute of the job. Repeatable.")
@text_options
@output_options
@engine_options
def command(
    job_file: str,
    inputs: tuple[str, ...],
    name: str | None,
    parameters: Assignments,
    encoding: str,
    errors: str,
    output: Destination,
) -> None:
    """Run the mrfast.Job that a Python file defines."""
    job = make_job(load_job(job_file, name), parameters)
    output.text(job.apply(inputs, encoding=encoding, errors=errors))
