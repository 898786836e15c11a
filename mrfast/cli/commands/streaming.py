"""`mrfast streaming`: parses Hadoop Streaming's flags."""

import os
from functools import partial
from typing import Any

import click

import mrfast
from mrfast.cli.options import assignments, engine_options
from mrfast.io.filesystems.hadoop_settings import read_configuration
from mrfast.io.hadoop import file_system_uri, from_hadoop, input_names, user_name
from mrfast.io.reading.listing import matches
from mrfast.io.writing.replacing import OutputExistsError
from mrfast.streaming.job import StreamingJob
from mrfast.streaming.properties import Properties
from mrfast.streaming.side_files import side_files, without_clashes

_TAKE_SEVERAL = ("-input", "-file")
_NEED_HADOOP = ("-inputreader", "-mapdebug", "-reducedebug", "-background")
_CHANNELS = ("map.input", "map.output", "reduce.input", "reduce.output")


class NotLaunched(click.ClickException):
    """An input cannot be listed, or the output exists. The exit status is Hadoop's for those."""

    exit_code = 5


class HadoopFlags(click.Command):
    """Parses flags as Hadoop does: `--input` means `-input`, and several paths may follow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: option for option in self.get_params(ctx) for name in option.opts}
        regular: list[str] = []
        words, last = iter(args), ""
        for word in words:
            if not word.startswith("-"):
                regular += [last, word] if last in _TAKE_SEVERAL else [word]
                continue
            flag = word[1:] if word[1:].partition("=")[0] in options else word
            last = flag.partition("=")[0]
            if last in _NEED_HADOOP:
                raise click.UsageError(f"{last} is not supported")
            if last not in options and not flag.startswith("-D"):
                raise click.NoSuchOption(last)
            regular.append(flag)
            if flag in options and not getattr(options[flag], "is_flag", False):
                regular += [value] if (value := next(words, None)) is not None else []
        return super().parse_args(ctx, regular)


_repeatable = partial(click.option, multiple=True)


@click.command(
    "streaming", cls=HadoopFlags, context_settings={"help_option_names": ["-h", "-help", "-info"]}
)
@_repeatable("-input", "inputs", required=True, metavar="PATH,...", help="Files, folders or globs.")
@click.option("-output", required=True, metavar="DIR", help="It must not exist yet.")
@click.option("-mapper", metavar="COMMAND", help="[default: the identity]")
@click.option("-combiner", metavar="COMMAND")
@click.option("-reducer", metavar="COMMAND", help="Or aggregate, or NONE. [default: the identity]")
@click.option("-numReduceTasks", "reducers", type=click.IntRange(0), help="[default: 1]")
@assignments("-D", "-jobconf", "settings", help="A Hadoop setting.")
@_repeatable(
    "-conf",
    "configurations",
    type=click.Path(exists=True, dir_okay=False),
    help="Settings in Hadoop's XML.",
)
@_repeatable("-files", "-file", "files", metavar="PATH[#NAME],...", help="For the tasks' folder.")
@_repeatable("-archives", metavar="PATH[#NAME],...", help="To be unpacked there.")
@_repeatable("-cacheFile", "cached_files", metavar="URI#NAME", help="As -files.")
@_repeatable("-cacheArchive", "cached_archives", metavar="URI#NAME", help="As -archives.")
@assignments("-cmdenv", help="For the commands' environment.")
@click.option("-fs", metavar="URI", help="Where paths without a scheme point.")
@click.option("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner.")
@click.option(
    "-inputformat", metavar="CLASS", help="Such as KeyValueTextInputFormat or NLineInputFormat."
)
@click.option("-outputformat", metavar="CLASS", help="TextOutputFormat.")
@click.option("-io", metavar="FORMAT", help="text or keyonlytext.")
@click.option("-lazyOutput", "lazy_output", is_flag=True, help="Write no empty parts.")
@click.option("-verbose", is_flag=True, help="Show the settings, statuses and stages.")
@_repeatable("-libjars", "-jt", "ignored", hidden=True, expose_value=False)
@click.option("--overwrite", is_flag=True, help="Replace an earlier job's output.")
@engine_options
def command(**flags: Any) -> None:
    """Run a Hadoop Streaming job. Takes the flags of `hadoop jar hadoop-streaming.jar`."""
    job = job_of(flags)
    if job.verbose:
        click.echo(job.properties, err=True)
    run_job(job)
    if job.verbose:
        click.echo(mrfast.last_report(), err=True)


def run_job(job: StreamingJob) -> None:
    """Runs the job. An output that exists gives the exit status that it does on Hadoop."""
    try:
        job.run()
    except OutputExistsError as error:
        raise NotLaunched(str(error)) from None


def job_of(flags: dict[str, Any]) -> StreamingJob:
    """Builds the job from the parsed flags, and checks that its inputs exist."""
    configured = [pair for path in flags["configurations"] for pair in read_configuration(path)]
    variables = {f"env.{name}": value for name, value in os.environ.items()}
    given = Properties([*configured, *flags["settings"]])
    properties = given.expanded(variables | {"user.name": user_name()}) | {
        "fs.defaultFS": flags["fs"],
        "mapreduce.job.reduces": flags["reducers"],
        "mapred.partitioner.class": flags["partitioner"],
        "mapred.input.format.class": flags["inputformat"],
        "mapred.output.format.class": flags["outputformat"],
        **{f"stream.{channel}": flags["io"] for channel in _CHANNELS},
    }
    file_system = file_system_uri(properties.text("fs.defaultFS"))
    try:
        inputs = [name for paths in flags["inputs"] for name in input_names(paths, file_system)]
        for name in inputs:
            matches(name)
    except mrfast.InputError as error:
        raise NotLaunched(str(error)) from None
    return StreamingJob(
        inputs,
        from_hadoop(flags["output"], file_system),
        properties,
        flags["mapper"],
        flags["combiner"],
        flags["reducer"],
        without_clashes(
            side_files(flags["files"]),
            side_files(flags["archives"], archives=True),
            side_files(flags["cached_files"], file_system),
            side_files(flags["cached_archives"], file_system, archives=True),
        ),
        dict(flags["cmdenv"]),
        flags["lazy_output"],
        flags["overwrite"],
        flags["verbose"],
    )
