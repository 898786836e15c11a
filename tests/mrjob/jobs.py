"""Jobs as mrjob's users write them. The tests also run this file with mrjob's imports."""

import csv
import io
import os
import re
from collections import Counter

from mrfast.mrjob import protocol
from mrfast.mrjob.compat import jobconf_from_env
from mrfast.mrjob.job import MRJob
from mrfast.mrjob.step import MRStep

WORD = re.compile(r"[\w']+")


class WordCount(MRJob):
    def mapper(self, _, line):
        for word in WORD.findall(line):
            yield word.lower(), 1

    def reducer(self, word, counts):
        yield word, sum(counts)


class Combined(WordCount):
    combiner = WordCount.reducer


class CombinerChangesKeys(WordCount):
    def combiner(self, word, counts):
        yield word[:1], sum(counts)


class CombinerWithHooks(WordCount):
    def combiner_init(self):
        self.total = 0

    def combiner(self, word, counts):
        self.total += (count := sum(counts))
        yield word, count

    def combiner_final(self):
        yield None, self.total


class MapOnly(MRJob):
    def mapper(self, key, line):
        yield key, line


class ReduceOnly(MRJob):
    def reducer(self, key, lines):
        yield key, [next(lines, None), sum(1 for _ in lines)]


class KeysOfEveryKind(MRJob):
    def mapper(self, _, line):
        size = len(line)
        for key in (size, -size / 7 - 0.01, (size % 3, "é"), {"n": size % 4}, None, line[:2]):
            yield key, (size, {size: (True, float("inf"))}, 2**70)

    def reducer(self, key, values):
        values = list(values)
        yield [type(key).__name__, key], [len(values), repr(values[-1])]


class FloatsInOrder(MRJob):
    def mapper(self, _, line):
        yield len(line) % 3, len(line) / 7 if len(line) % 5 else 1

    def reducer(self, key, numbers):
        yield key, sum(numbers)


class SortedValues(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        yield len(line) % 5, len(line)
        yield len(line) % 5, (line[:1], 1)

    def reducer(self, key, values):
        yield key, list(values)


class SortedForCombiner(SortedValues):
    def combiner(self, key, values):
        yield key, next(values)

    def reducer(self, key, values):
        yield key, next(values)


class MostUsed(Combined):
    OUTPUT_PROTOCOL = protocol.JSONValueProtocol

    def steps(self):
        return [
            MRStep(mapper=self.mapper, combiner=self.combiner, reducer=self.counted),
            MRStep(mapper=self.long_only),
            MRStep(reducer=self.largest),
        ]

    def counted(self, word, counts):
        self.increment_counter("words, all", len(word))
        yield None, (sum(counts), word)

    def long_only(self, key, pair):
        self.set_status(f"at {pair}")
        if len(pair[1]) > 2:
            self.increment_counter("words", "long", 2)
            yield key, pair

    def largest(self, _, pairs):
        yield None, sorted(pairs)[-3:]


class InMapperCombining(WordCount):
    def mapper_init(self):
        self.counts = Counter()

    def mapper(self, _, line):
        self.counts.update(line.split())

    def mapper_final(self):
        yield from self.counts.items()


class PerFile(MRJob):
    JOBCONF = {"my.setting": 3, "my.flag": True}  # noqa: RUF012

    def mapper_init(self):
        self.name = os.environ["map_input_file"]  # noqa: SIM112

    def mapper(self, _, line):
        names = ("mapreduce.map.input.file", "my.setting", "my.flag", "mapred.task.is.map", "no")
        yield [self.name, *map(jobconf_from_env, names), os.environ.get("COLOUR")], len(line)

    def reducer(self, key, sizes):
        yield key, [sum(sizes), jobconf_from_env("mapreduce.task.ismap"), self.is_task()]


class ByFile(WordCount):
    def mapper(self, _, line):
        yield jobconf_from_env("map.input.file"), len(line)


class Raw(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield uri, len(file.read())

    def reducer(self, uri, sizes):
        yield uri, sum(sizes)


class Options(WordCount):
    FILES = ["stop.txt#common"]  # noqa: RUF012

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--shortest", type=int, default=1)
        self.add_passthru_arg("-p", "--prefix", action="append", default=[])
        self.add_passthru_arg("--upper", action="store_true")
        self.add_file_arg("--also")
        self.arg_parser.add_argument("--driver-only", default="unseen")

    def mapper_init(self):
        with open("common") as common, open(self.options.also) as also:
            self.stop = {*common.read().split(), *also.read().split()}

    def mapper(self, _, line):
        for word in line.split():
            if word not in self.stop and len(word) >= self.options.shortest:
                yield word.upper() if self.options.upper else word, 1

    def reducer(self, word, counts):
        options = self.options
        yield [*options.prefix, word, options.also, options.driver_only], sum(counts)


class Span:
    def __init__(self, size):
        self.size = size


class Pickled(MRJob):
    INTERNAL_PROTOCOL = protocol.PickleProtocol
    OUTPUT_PROTOCOL = protocol.PickleValueProtocol

    def mapper(self, _, line):
        yield (len(line) % 4, "x"), Span(len(line))

    def reducer(self, key, spans):
        yield None, (key, Span(sum(span.size for span in spans)))


class Literals(MRJob):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.ReprProtocol

    def mapper(self, _, line):
        yield (len(line) % 4, b"\t"), line

    def reducer(self, key, lines):
        yield key, max(lines)


class Text(MRJob):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.RawProtocol

    def reducer(self, key, values):
        for value in values:
            yield value, key


class Binary(Text):
    INPUT_PROTOCOL = INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesProtocol
    SORT_VALUES = True


class CsvProtocol:
    def write(self, key, value):
        csv.writer(text := io.StringIO(), lineterminator="").writerow([key, value])
        return text.getvalue().encode()


class TwoPartKeys:
    def read(self, line):
        initial, size, count = line.decode().split("\t")
        return (initial, int(size)), int(count)

    def write(self, key, count):
        return f"{key[0]}\t{key[1]}\t{count}".encode()


class OwnProtocols(WordCount):
    INTERNAL_PROTOCOL, OUTPUT_PROTOCOL, SORT_VALUES = TwoPartKeys, CsvProtocol, True

    def mapper(self, _, line):
        for word in WORD.findall(line):
            yield (word[0], len(word)), 1


class Commands(WordCount):
    def steps(self):
        return [
            MRStep(mapper_pre_filter="grep -a e", mapper=self.mapper, reducer_cmd="uniq"),
            MRStep(mapper_cmd="tr h H", reducer=self.reducer),
        ]


class Failing(WordCount):
    def steps(self):
        return [MRStep(mapper=self.mapper), MRStep(reducer=self.divide)]

    def divide(self, word, counts):
        self.set_status(f"dividing {word}")
        yield word, 1 / 0


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
