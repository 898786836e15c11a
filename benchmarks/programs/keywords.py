"""The classic word count, with a tokeniser and stop words, on English, French and Russian."""

import re
from operator import add

import mrfast
from benchmarks.idioms import spark_lines_by_core, spark_save_pairs
from benchmarks.program_inputs import COMMON_WORDS, PROSE

INPUTS = [PROSE]

WORD = re.compile(r"\w+")
STOP_WORDS = {word for words in COMMON_WORDS.values() for word in words.split()}


def tokenize(line):
    return [word for word in WORD.findall(line.lower()) if len(word) > 2 and word not in STOP_WORDS]


def with_mrfast(run):
    words = mrfast.read_text(run.input).flat_map(tokenize)
    words.map(lambda word: (word, 1)).reduce_by_key(add).write_text(run.output)


def with_pyspark(run):
    words = spark_lines_by_core(run).flatMap(tokenize)
    spark_save_pairs(run, words.map(lambda word: (word, 1)).reduceByKey(add))


SQL = rf"""
SELECT word, count(*)
FROM (SELECT unnest(regexp_extract_all(lower(line), '[\pL\pN_]{{3,}}')) AS word FROM prose)
WHERE word NOT IN {tuple(sorted(STOP_WORDS))} GROUP BY word
"""
