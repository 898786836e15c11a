"""What whole jobs write."""

import bz2
import gzip
import sys
import zlib
from collections import Counter, defaultdict
from fractions import Fraction
from random import Random

import pytest

import mrfast
from tests.streaming.support import (
    KEY_FIELD_COMPARATOR,
    KEY_FIELD_PARTITIONER,
    java_hash,
    parts,
    run,
    shuffled,
    split,
    write,
)
from tests.support import reported

SUM = "awk -F'\\t' '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }' | LC_ALL=C sort"


def text(lines):
    return b"".join(line + b"\n" for line in lines)


def random_lines(count, alphabet=b"ab\t\0\xff.", longest=12):
    random = Random(count)
    return [bytes(random.choices(alphabet, k=random.randrange(longest))) for _ in range(count)]


def stage_tasks():
    return [stage.tasks for stage in mrfast.last_report().stages]


@pytest.mark.parametrize("reducers", [1, 3])
def test_cat_sorts_stably_into_hadoops_partitions(engine, reducers):
    lines = random_lines(20_000)
    flags = f"-mapper cat -reducer cat -numReduceTasks {reducers} -D mapreduce.job.maps=9"
    assert parts(flags, text(lines)) == shuffled(map(split, lines), reducers)


@pytest.mark.parametrize("reducers", [127, 128])
def test_many_reducers(inline_engine, reducers):
    lines = random_lines(3000)
    assert parts(f"-numReduceTasks {reducers}", text(lines)) == shuffled(
        map(split, lines), reducers
    )


@pytest.mark.parametrize(("in_order", "stages"), [(False, [2, 12, 2]), (True, [2, 10, 12, 2])])
def test_only_pilots_are_stored_unless_they_disagree(tiny_engine, tmp_path, in_order, stages):
    lines = [b"%05d\t%d" % (n, n) for n in range(12_000)]
    if not in_order:
        Random(0).shuffle(lines)
    flags = "-numReduceTasks 2 -D mapreduce.job.maps=12"
    mapper = f"echo ran >> '{tmp_path}/runs'; cat"
    assert parts(flags, text(lines), mapper=mapper) == shuffled(map(split, lines), 2)
    assert stage_tasks()[1:] == stages
    with open("runs") as runs:
        assert len(runs.readlines()) == 12


def test_keys_that_the_pilots_missed_spill(tiny_engine):
    usual, odd = random_lines(50, b"ab"), random_lines(30_000, b"xyz\t")
    write({f"in/{n}": text(odd if n == 0 else usual) for n in range(8)})
    assert parts("-input in -reducer cat -D mapreduce.job.maps=1") == shuffled(
        map(split, odd + 7 * usual), 1
    )
    assert reported("sorted_runs") > 1


@pytest.mark.parametrize("reducer", ["", "-reducer cat"])
def test_repeated_lines_are_shuffled_as_counts_and_keep_their_order(engine, reducer):
    random = Random(0)
    stretches = [[b"\t1"], [b"\t1", b"\t2"], [b""], [b"\t1"]]
    lines = [
        key + random.choice(values)
        for values, size in zip(stretches, [150_000, 500, 3000, 3000], strict=True)
        for key in random.choices([b"", b"a", b"rare"], [1, 99, 0.01], k=size)
    ]
    flags = f"-mapper cat {reducer} -numReduceTasks 2 -D mapreduce.job.maps=1"
    assert parts(flags, text(lines)) == shuffled(map(split, lines), 2)
    assert reported("combine_records_in") > 50_000 > 50 * reported("combine_records_out")


def test_a_record_that_ends_in_a_line_feed_is_no_count(inline_engine):
    assert parts("-D textinputformat.record.delimiter=,", "k\t5\n,k\t5\n") == [b"k\t5\n\n" * 2]


def test_one_hot_key_keeps_its_input_order(tiny_engine):
    lines = [b"%s\t%d" % (b"hot" if n % 9 else b"k%d" % n, n) for n in range(30_000)]
    flags = "-numReduceTasks 2 -D mapreduce.job.maps=7"
    assert parts(flags, text(lines)) == shuffled(map(split, lines), 2)


@pytest.mark.parametrize(
    ("printed", "flags", "written"),
    [
        (r"a\tb\tc\n", "", b"a\tb\tc\n"),
        (r"a\n", "", b"a\t\n"),
        (r"a\t\n", "", b"a\t\n"),
        ("a", "", b"a\t\n"),
        (r"\n", "", b"\t\n"),
        (r"a\rb\r\n", "", b"a\t\nb\t\n"),
        (r"\377\t\000\n", "", b"\xff\t\0\n"),
        (
            r"1.2.3\n",
            "-D stream.{0}.output.field.separator=. -D stream.num.{0}.output.key.fields=2",
            b"1.2\t3\n",
        ),
        (
            r"1.2\n",
            "-D stream.{0}.output.field.separator=. -D stream.num.{0}.output.key.fields=2",
            b"1.2\t\n",
        ),
        (r"a:::b::c\n", "-D stream.{0}.output.field.separator=::", b"a\t:b::c\n"),
        (r"a\tb\n", "-D mapred.textoutputformat.separator=,", b"a,b\n"),
        (r"a\n", "-D mapreduce.output.textoutputformat.separator=", b"a\n"),
        (r"a\nb\tc\n", "-io keyonlytext", b"a\nb\tc\n"),
        (r"a\n", "-D stream.{0}.output=keyonlytext", b"a\n"),
    ],
)
def test_what_becomes_of_a_printed_line(inline_engine, printed, flags, written):
    script = f"printf '{printed}'"
    assert parts(flags.format("map"), "x", mapper=script) == [written]
    assert parts(flags.format("map") + " -reducer NONE", "x", mapper=script) == [written]
    assert parts(flags.format("reduce"), "x", reducer=script) == [written]


@pytest.mark.parametrize("separator", [b"\t", b"ab", b"aa"])
@pytest.mark.parametrize("key_fields", [1, 3])
def test_key_fields(inline_engine, separator, key_fields):
    lines = random_lines(2000, b"ab\tcdefgh", 60)
    flags = f"-D 'stream.map.output.field.separator={separator.decode()}'"
    flags += f" -D stream.num.map.output.key.fields={key_fields}"
    pairs = [split(line, separator, key_fields) for line in lines]
    assert parts(flags, text(lines)) == shuffled(pairs, 1)


@pytest.mark.parametrize(
    ("flags", "seen"),
    [
        ("", b"k=v\tw|b|c|"),
        ("-D stream.map.input.ignoreKey=false", b"0\tk=v\tw|7\tb|9\tc|"),
        ("-inputformat KeyValueTextInputFormat", b"k=v\tw|b\t|c\t|"),
        ("-inputformat KeyValueTextInputFormat -D stream.map.input.ignoreKey=true", b"w|||"),
        (
            "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat "
            "-D key.value.separator.in.input.line== -D stream.map.input.field.separator=+",
            b"k+v\tw|b+|c+|",
        ),
        ("-D textinputformat.record.delimiter==", b"k|v\tw\r|b\rc|"),
    ],
)
def test_what_a_mapper_reads(inline_engine, flags, seen):
    flags += " -reducer NONE -D stream.map.output=keyonlytext"
    shown = parts(flags, b"k=v\tw\r\nb\rc", mapper=r"tr '\n\r' '|~'")
    assert shown == [seen.replace(b"\r", b"~") + b"\n"]


def test_what_a_reducer_reads(inline_engine):
    assert parts("-D stream.reduce.input.field.separator=, -reducer cat", "a\tb\nc") == [
        b"a,b\t\nc,\t\n"
    ]
    assert parts("-D stream.reduce.input=keyonlytext -reducer cat", "a\tb") == [b"a\t\n"]


def test_n_line_input(default_engine):
    flags = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat -mapper cat -reducer NONE"
    written = parts(f"{flags} -D mapred.line.input.format.linespermap=2", "a\nbb\r\nc\nd\ne")
    assert written == [b"0\ta\n2\tbb\n", b"6\tc\n8\td\n", b"10\te\n"]


def test_combined_input_packs_files_into_splits(default_engine):
    write(
        {"in/a": "1\n22", "in/b": "", "in/c": "3\n", "in/d.gz": gzip.compress(b"4\n"), "in/e": "5"}
    )
    flags = "-input in -inputformat CombineTextInputFormat -reducer NONE"
    assert parts(flags, mapper="cat; printf %s $map_input_file") == [
        b"0\t1\n2\t22\n0\t3\n0\t4\n0\t5\n"
    ]
    flags += " -D stream.map.input.ignoreKey=true -D mapred.max.split.size=6 -mapper cat"
    assert parts(flags) == [b"1\t\n22\t\n3\t\n", b"4\t\n", b"5\t\n"]


def test_identity_classes(inline_engine):
    package = "org.apache.hadoop.mapred.lib"
    flags = f"-mapper {package}.IdentityMapper -reducer {package}.IdentityReducer"
    assert parts(flags, "b\t1\na\t2\n") == [b"a\t2\nb\t1\n"]


def test_secondary_sort(engine):
    random = Random(0)
    lines = [
        b"%s.%d.%d" % (random.choice([b"a", b"b\xc3\xa9", b"c"]), random.randint(-99, 99), n)
        for n in range(5000)
    ]
    flags = f"""{KEY_FIELD_PARTITIONER} {KEY_FIELD_COMPARATOR} -numReduceTasks 2 -mapper cat
        -D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2
        -D map.output.key.field.separator=. -D num.key.fields.for.partition=1
        -D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr' -D mapreduce.job.maps=5"""
    assert parts(flags, text(lines)) == shuffled(
        [split(line, b".", 2) for line in lines],
        2,
        hash=lambda key: java_hash(key.split(b".")[0], 0),
        order=lambda key: (key.split(b".")[0], -int(key.split(b".")[1])),
    )


def test_numbers_sort_by_value_and_other_text_as_zero(inline_engine):
    values = {b"007": 7, b"7": 7, b"x": 0, b"-0": 0, b"+5": 0, b"1e9": 1, b"-.5": Fraction(-1, 2)}
    values |= {b"%d" % n: n for power in (253, 254, 255, 300) for n in (10**power, -(10**power))}
    flags = f"{KEY_FIELD_COMPARATOR} -D mapreduce.partition.keycomparator.options=-n"
    assert parts(flags, text(values)) == shuffled(map(split, values), 1, order=values.get)


def test_comparator_options_need_the_comparator(inline_engine):
    assert parts("-D mapreduce.partition.keycomparator.options=-n", "9\n10\n") == [b"10\t\n9\t\n"]


def test_word_count_in_python_with_a_combiner(engine):
    words = random_lines(9000, b"abc", 5)
    write(
        {"words.py": "import sys\nfor w in sys.stdin.read().split():\n    print(w, 1, sep='\\t')"}
    )
    flags = f"-files words.py -mapper '{sys.executable} words.py' -D mapreduce.job.maps=3"
    counts = [(word, b"%d" % count) for word, count in Counter(filter(None, words)).items()]
    written = parts(f"{flags} -numReduceTasks 2", text(words), combiner=SUM, reducer=SUM)
    assert written == shuffled(counts, 2)


def test_a_combiner_sees_each_record_once_in_order_and_never_nothing(tiny_engine):
    lines = random_lines(20_000, b"abcdef")
    write({"in/empty": "", "in/full": text(lines)})
    combiner = "cat > seen; test -s seen && LC_ALL=C sort -c seen && sed 's/^/x/' seen"
    written = parts("-input in -numReduceTasks 3 -D mapreduce.job.maps=1", combiner=combiner)
    assert written == shuffled([(b"x" + line, b"") for line in lines], 3)


def test_a_combiner_keeps_a_key_of_several_fields(inline_engine):
    write({"in/1": "a\t2\tx\n", "in/2": "a\t1\ty\n"})
    flags = "-input in -combiner cat -D stream.num.map.output.key.fields=2"
    assert parts(flags) == [b"a\t1\ty\na\t2\tx\n"]


def test_aggregate(engine):
    numbers = range(3000)
    kinds = ["LongValueSum", "LongValueMax", "DoubleValueSum", "StringValueMin", "UniqValueCount"]
    lines = [f"{kind}:{kind[0]}:{n % 2}\t{n // 4}" for n in numbers for kind in kinds]
    lines += [f"ValueHistogram:h\t{n % 2}" for n in numbers]
    assert parts("-reducer aggregate -D mapreduce.job.maps=3", "\n".join(lines))[0].split(
        b"\n"
    ) == [
        *(b"D:0\t561750.0", b"D:1\t561750.0", b"L:0\t749", b"L:1\t749"),
        *(b"L:0\t561750", b"L:1\t561750", b"S:0\t0", b"S:1\t0", b"U:0\t750", b"U:1\t750"),
        *(b"h\t2\t1500\t1500\t1500\t1500.0\t0.0", b""),
    ]


@pytest.mark.parametrize("ids", [3, 5000])
def test_aggregate_combines_on_the_map_side_where_that_pays(tiny_engine, ids):
    random, groups = Random(ids), defaultdict(list)
    oracles = {
        "LongValueSum": sum,
        "LongValueMin": min,
        "LongValueMax": max,
        "DoubleValueSum": lambda values: float(sum(values)),
        "StringValueMin": lambda values: min(map(str, values)),
        "StringValueMax": lambda values: max(map(str, values)),
        "UniqValueCount": lambda values: len(set(values)),
    }
    lines = []
    for kind in random.choices(list(oracles), k=12_000):
        key, value = f"{kind}:{random.randrange(ids)}", random.randint(-3, 12)
        groups[key].append(value)
        lines.append(f"{key}\t{value}")
    expected = [[], []]
    for key, values in sorted(groups.items()):
        kind, name = key.split(":")
        expected[java_hash(key.encode(), 1) % 2].append(f"{name}\t{oracles[kind](values)}".encode())
    flags = "-reducer aggregate -numReduceTasks 2 -D mapreduce.job.maps=3"
    assert parts(flags, "\n".join(lines)) == list(map(text, expected))
    if ids == 3:
        assert reported("combine_records_in") == len(lines) > 20 * reported("combine_records_out")
    else:
        assert reported("combine_bypassed") > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Sum:a\t1", "key 'Sum:a', which starts with none of LongValueSum:"),
        ("LongValueSum:a\t1.5", "needs a number for 'LongValueSum:a', not '1.5'"),
        ("LongValueSum:a", "needs a number"),
        ("LongValueMax:a\t9223372036854775808", "needs a number"),
        ("DoubleValueSum:a\tx", "needs a number"),
    ],
)
def test_aggregate_names_a_bad_line(inline_engine, line, message):
    with pytest.raises(mrfast.TaskError, match=message):
        run("-reducer aggregate", line)


def test_a_map_only_job_has_an_unsorted_part_for_each_file(default_engine):
    write({"in/a": "z\ny\n", "in/b": "", "in/c.gz": gzip.compress(b"x\n"), "in/_SUCCESS": "no"})
    assert run("-input in -numReduceTasks 0 -D mapred.reduce.tasks=5", mapper="cat; echo end") == {
        "part-00000": b"z\t\ny\t\nend\t\n",
        "part-00001": b"end\t\n",
        "part-00002": b"x\t\nend\t\n",
    }


def test_a_reducer_without_input_writes_nothing(default_engine):
    assert parts("-reducer 'wc -l' -numReduceTasks 2", "a\n") == [b"1\t\n", b""]


def test_an_input_folder_without_files(default_engine):
    write({"in/_SUCCESS": ""})
    assert parts("-input in -mapper cat -numReduceTasks 2") == [b"", b""]
    assert parts("-input in -mapper cat -reducer NONE") == []


def test_lazy_output(default_engine):
    assert run("-lazyOutput -numReduceTasks 2", "b\n") == {"part-00001": b"b\t\n"}


@pytest.mark.parametrize(
    ("codec", "name", "decompress"),
    [
        (None, "part-00000.deflate", zlib.decompress),
        ("GzipCodec", "part-00000.gz", gzip.decompress),
        ("BZip2Codec", "part-00000.bz2", bz2.decompress),
    ],
)
def test_compressed_output(inline_engine, codec, name, decompress):
    chosen = f"-D mapred.output.compression.codec=org.apache.hadoop.io.compress.{codec}"
    written = run(f"-D mapred.output.compress=true {chosen if codec else ''}", "a\n")
    assert decompress(written[name]) == b"a\t\n"


def test_split_sizes(inline_engine):
    content, size = "123456789\n" * 10, "mapreduce.input.fileinputformat.split"
    assert len(parts("-reducer NONE", content)) == 1
    assert len(parts(f"-reducer NONE -D {size}.maxsize=25", content)) == 4
    assert len(parts(f"-reducer NONE -D mapred.map.tasks=9 -D {size}.minsize=50", content)) == 2
