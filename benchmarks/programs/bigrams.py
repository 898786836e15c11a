"""The pairs of neighbouring words that occur five times or more, in the same three languages."""

import mrfast
from benchmarks.idioms import spark_lines_by_core, spark_save_pairs
from benchmarks.program_inputs import PROSE

INPUTS = [PROSE]

MIN_COUNT = 5


def bigrams(line):
    words = [word.strip(".,;!?") for word in line.lower().split()]
    for i in range(len(words) - 1):
        yield words[i] + " " + words[i + 1], 1


def is_frequent(pair):
    return pair[1] >= MIN_COUNT


def with_mrfast(run):
    counts = mrfast.read_text(run.input).flat_map(bigrams).reduce_by_key(lambda a, b: a + b)
    counts.filter(is_frequent).write_text(run.output)


def with_pyspark(run):
    counts = spark_lines_by_core(run).flatMap(bigrams).reduceByKey(lambda a, b: a + b)
    spark_save_pairs(run, counts.filter(is_frequent))


SQL = f"""
SELECT first || ' ' || second, count(*)
FROM (SELECT unnest(words[:-2]) AS first, unnest(words[2:]) AS second
      FROM (SELECT string_split(regexp_replace(lower(line), '[.,;!?]', '', 'g'), ' ') AS words
            FROM prose))
GROUP BY first, second HAVING count(*) >= {MIN_COUNT}
"""
