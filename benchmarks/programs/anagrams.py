"""The groups of words that are anagrams of each other, in English, French and Russian."""

import string

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import PROSE

INPUTS = [PROSE]
WRITTEN_AFTER_TUNING = True

MIN_LENGTH = 7
NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def long_words(line):
    words = line.translate(NO_PUNCTUATION).lower().split()
    return [word for word in words if len(word) >= MIN_LENGTH]


def by_letters(word):
    return "".join(sorted(word)), word


def has_several(group):
    return len(group[1]) > 1


def format_group(group):
    letters, words = group
    return "{}\t{}\t{}".format(letters, len(words), ", ".join(words))


def with_mrfast(run):
    words = mrfast.read_text(run.input).flat_map(long_words).distinct()
    groups = words.map(by_letters).group_by_key().map_values(sorted)
    groups.filter(has_several).map(format_group).write_text(run.output)


def with_pyspark(run):
    words = spark_lines_by_core(run).flatMap(long_words).distinct()
    groups = words.map(by_letters).groupByKey().mapValues(sorted)
    groups.filter(has_several).map(format_group).saveAsTextFile(run.output)


# Each distinct token is cleaned once, which is far quicker than cleaning every line.
SQL = f"""
SELECT array_to_string(list_sort(string_split(word, '')), '') AS letters, count(*),
       string_agg(word, ', ' ORDER BY word)
FROM (SELECT DISTINCT lower(regexp_replace(token, '[[:punct:]]', '', 'g')) AS word
      FROM (SELECT DISTINCT token FROM (SELECT unnest(string_split(line, ' ')) AS token FROM prose)
            WHERE strlen(token) >= {MIN_LENGTH}))
WHERE length(word) >= {MIN_LENGTH} GROUP BY letters HAVING count(*) > 1
"""
