"""Whole jobs give the exit status and the part files that the real hadoop-streaming jar gave."""

import click
import pytest

import mrfast
from mrfast.cli.commands.streaming import command, job_of, run_job
from tests.streaming.whole_jobs import JOBS, flags_of, lay_out, recorded, result_of

HADOOPS = recorded()


def exit_status(flags):
    try:
        run_job(job_of(command.make_context("streaming", flags).params))
    except click.ClickException as error:
        return error.exit_code
    except mrfast.MrfastError:
        return 1
    return 0


@pytest.mark.parametrize("name", JOBS)
def test_the_result_is_hadoops(default_engine, monkeypatch, name):
    monkeypatch.delenv("HADOOP_USER_NAME", raising=False)
    lay_out()
    assert result_of(name, exit_status(flags_of(name))) == HADOOPS[name]
