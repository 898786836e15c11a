"""Word count, from each engine's built-in operations: `word<TAB>count`, in any order."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks import idioms, inputs
from benchmarks.answers import Digest, digest_lines, line_batches, unordered_lines
from benchmarks.hadoop.jobs import hadoop_job
from benchmarks.harness.case import Case, Contender, Run
from benchmarks.harness.targets import Deadline, Speedup
from benchmarks.tools import DUCKDB, MRFAST, POLARS


def count_with_mrfast(run: Run) -> None:
    run.engine.read_text(run.input).flat_map(str.split).frequencies().write_text(run.output)


def count_with_duckdb(run: Run) -> None:
    words = "SELECT unnest(string_split(line, ' ')) AS word FROM lines"
    idioms.duckdb_copy(run, f"SELECT word, count(*) FROM ({words}) WHERE word <> '' GROUP BY word")


def count_with_polars(run: Run) -> None:
    col = run.engine.col
    words = idioms.polars_lines(run).select(word=col("line").str.split(" ")).explode("word")
    idioms.polars_sink(run, words.filter(col("word") != "").group_by("word").len())


def count_in_plain_python(path: Path) -> Digest:
    texts = (b"".join(batch).decode() for batch in line_batches([path]))
    counts = Counter(word for text in texts for word in text.split())
    return digest_lines(f"{word}\t{count}" for word, count in counts.items())


OURS = [Contender(MRFAST, count_with_mrfast), idioms.mrfast_command("wordcount")]

WORDCOUNT = Case(
    name="wordcount",
    title="Count 48M words, Zipf over 1M distinct ones",
    inputs=[inputs.zipf_text(48_000_000, vocabulary=1_000_000)],
    contenders=[
        *OURS,
        Contender(DUCKDB, count_with_duckdb),
        Contender(POLARS, count_with_polars),
        hadoop_job("wordcount"),
    ],
    targets=[Speedup(4.5, ["duckdb", "polars"]), Speedup(30, ["hadoop"], subject="mrfast-cli")],
    answer=unordered_lines,
    oracle=count_in_plain_python,
)

CASES = [
    WORDCOUNT,
    replace(
        WORDCOUNT,
        name="wordcount-english",
        title="Count the words of real English text",
        inputs=[inputs.english_text(276_000_000)],
    ),
    replace(
        WORDCOUNT,
        name="tiny",
        title="Count 1,000 words, file to file",
        inputs=[inputs.zipf_text(1000, vocabulary=300)],
        contenders=OURS,
        targets=[Deadline(0.02), Deadline(0.6, subject="mrfast-cli")],
        keeps_engines=True,
        repeats=5,
    ),
]
