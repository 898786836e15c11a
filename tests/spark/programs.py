"""RDD programs, each with the result that PySpark gives.

A program takes the `spark` package, a context of `local[2]` and an empty folder. Results are
compared as text, so an int cannot pass for a float, nor a list for a tuple.
"""
# ruff: noqa: B023 (capturing a loop's variable is under test)

import gzip
import os
from collections import namedtuple
from operator import add, mul

PROGRAMS = []

PETS = [("ann", "cat"), ("bob", "dog"), ("ann", "eel"), ("cy", None)]
AGES = [("ann", 31), ("dee", 44), ("bob", 27), ("bob", 28)]


def gives(*expected):
    def register(program):
        PROGRAMS.append((program, expected))
        return program

    return register


def ordered(rdd):
    return sorted(rdd.collect(), key=repr)


def parts(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("[!.]*"))}


@gives([("be", 2), ("not", 1), ("or", 1), ("to", 2)], ["('be', 2)", "('not', 1)"])
def word_count(spark, sc, folder):
    (folder / "in").write_bytes(b"\xef\xbb\xbfTo be\r\n\r\nor not\rto be")
    words = sc.textFile(str(folder / "in")).flatMap(lambda line: line.lower().split())
    counts = words.map(lambda word: (word, 1)).reduceByKey(add).sortByKey()
    counts.saveAsTextFile(str(folder / "out"))
    return counts.collect(), sc.textFile(str(folder / "out")).takeOrdered(2)


@gives(
    {
        "_SUCCESS": b"",
        "part-00000": b"('a', 1)\nraw\n\xc3\xa9\n",
        "part-00001": b"None\n[1.0]\n{'k': ()}\n",
    },
    b"1\n2\n",
)
def output_text(spark, sc, folder):
    records = [("a", 1), b"raw", "é", None, [1.0], {"k": ()}]
    sc.parallelize(records, 2).saveAsTextFile(f"file://{folder}/plain")
    sc.range(1, 3, 1, 1).saveAsTextFile(f"{folder}/gz", "org.apache.hadoop.io.compress.GzipCodec")
    return parts(folder / "plain"), gzip.decompress(parts(folder / "gz")["part-00000.gz"])


@gives(
    ["a1", "a2", "caf\ufffd"],
    ["a1", "a2", "b"],
    [b"b"],
    [("file:DIR/a.txt", "a1\r\na2\r\n"), ("file:DIR/b.txt", "b")],
    [("file:DIR/c.log", b"caf\xe9\n")],
    [b"a1\r\n", b"a2\r\n"],
    [{1}, (2, "x")],
)
def reading_files(spark, sc, folder):
    for name, content in {"a.txt": b"a1\r\na2\r\n", "b.txt": b"b", "c.log": b"caf\xe9\n"}.items():
        (folder / name).write_bytes(content)
    sc.parallelize([{1}, (2, "x")], 1).saveAsPickleFile(f"{folder}/pickled")

    def named(files):
        return sorted((path.replace(str(folder), "DIR"), data) for path, data in files.collect())

    return (
        ordered(sc.textFile(f"{folder}/a.txt,file:{folder}/*.log")),
        ordered(sc.textFile(f"{folder}/{{a,b}}.txt", 3)),
        sc.textFile(f"{folder}/b.txt", use_unicode=False).collect(),
        named(sc.wholeTextFiles(f"{folder}/*.txt")),
        named(sc.binaryFiles(f"{folder}/c.log")),
        sc.binaryRecords(f"{folder}/a.txt", 4).collect(),
        sc.pickleFile(f"{folder}/pickled").collect(),
    )


@gives(
    [[0, 1], [2, 3], [4, 5], [6, 7, 8, 9]],
    [[0, 1], [2, 3, 4], [5, 6], [7, 8, 9]],
    [[], ["a"], ["b"]],
    [1024, 1024, 1952],
    [(0, 0), (1, 2), (2, 1), (3, 3), (4, 5)],
    [9, 1],
    (2, 5, 1),
)
def slices(spark, sc, folder):
    return (
        sc.parallelize(list(range(10)), 4).glom().collect(),
        sc.parallelize(range(10), 4).glom().collect(),
        sc.parallelize("ab", 3).glom().collect(),
        sc.parallelize([0] * 4000, 3).glom().map(len).collect(),
        sc.range(5).zipWithUniqueId().collect(),
        sc.runJob(sc.range(6, numSlices=3), lambda numbers: [sum(numbers)], [2, 0]),
        tuple(
            rdd.getNumPartitions()
            for rdd in (sc.range(9), sc.range(9).repartition(5), sc.range(9).coalesce(1))
        ),
    )


@gives(
    [[3, 0], [4, 1], [5]],
    [[], [(1, "a")], [(2, "b"), (None, 0)]],
    [[("bb", 2)], [("a", 4)]],
    [[("bb", [2])], [("a", [1, 3])]],
    [[((2, 9), 0), ((2, 1), 0)], [((1, 7), 0), ((1, 5), 0)]],
)
def placing_keys(spark, sc, folder):
    pairs = sc.parallelize([("a", 1), ("bb", 2), ("a", 3)])
    events = sc.parallelize([((1, 5), 0), ((2, 1), 0), ((1, 7), 0), ((2, 9), 0)])
    tuples = sc.parallelize([(1, "a"), (2, "b"), (None, 0)], 1).keyBy(lambda pair: (pair[0], 1))
    by_user = events.repartitionAndSortWithinPartitions(
        2, lambda key: spark.rdd.portable_hash(key[0]), ascending=False
    )
    return (
        sc.parallelize([3, 4, 5, 0, 1], 1).keyBy(int).partitionBy(3).keys().glom().collect(),
        tuples.partitionBy(3).values().glom().collect(),
        pairs.reduceByKey(add, 2, len).glom().collect(),
        pairs.groupByKey(partitionFunc=len).mapValues(sorted).glom().collect(),
        by_user.glom().collect(),
    )


@gives(40, 30, [0, 1, 2, 3], 24, [("a", 26)], [("a", 5)], [("a", (6, 3))])
def zeros_are_used_in_every_partition(spark, sc, folder):
    def appended(items, item):
        items.append(item)
        return items

    numbers = sc.parallelize([1, 2, 3, 4], 2)
    pairs = sc.parallelize([("a", 2), ("a", 1), ("a", 3)], 2)
    return (
        numbers.fold(10, add),
        numbers.treeAggregate(10, add, add),
        sc.range(4).coalesce(1).aggregate([], appended, add),
        numbers.treeReduce(mul),
        pairs.foldByKey(10, add).collect(),
        pairs.aggregateByKey(0, max, add).collect(),
        pairs.combineByKey(
            lambda n: (n, 1),
            lambda state, n: (state[0] + n, state[1] + 1),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
        ).collect(),
    )


@gives(
    [("ann", ("cat", 31)), ("ann", ("eel", 31)), ("bob", ("dog", 27)), ("bob", ("dog", 28))],
    [("cy", (None, None))],
    [("dee", (None, 44))],
    6,
    [("ann", [2, 1]), ("bob", [1, 2]), ("cy", [1, 0]), ("dee", [0, 1])],
    [("cy", None)],
)
def joins(spark, sc, folder):
    pets, ages = sc.parallelize(PETS), sc.parallelize(AGES, 3)
    return (
        ordered(pets.join(ages)),
        pets.leftOuterJoin(ages, 2).filter(lambda row: row[1][1] is None).collect(),
        pets.rightOuterJoin(ages).filter(lambda row: row[1][0] is None).collect(),
        pets.fullOuterJoin(ages).count(),
        ordered(pets.cogroup(ages).mapValues(lambda sides: [len(side) for side in sides])),
        pets.subtractByKey(ages).collect(),
    )


@gives([1, 2, 3], [3], [1, 2, 2], [1, 2, 2, 3, 3, 4], 8, [(1, "1"), (2, "2"), (2, "2"), (3, "3")])
def sets(spark, sc, folder):
    left, right = sc.parallelize([1, 2, 2, 3]), sc.parallelize([3, 4])
    return (
        ordered(left.distinct()),
        left.intersection(right).collect(),
        ordered(left.subtract(right)),
        sc.union([left, sc.emptyRDD() + right]).collect(),
        left.cartesian(right).count(),
        left.zip(left.map(str)).collect(),
    )


@gives([("a", "13"), ("b", "2")], [("a", 1), ("a", 1), ("b", 1)], {"a": "3", "b": "2"}, 0, ["2"])
def lists_serve_as_pairs(spark, sc, folder):
    rows = sc.parallelize(["a,1", "b,2", "a,3"], 1).map(lambda line: line.split(","))
    return (
        ordered(rows.reduceByKey(add)),
        [tuple(pair) for pair in rows.sortByKey().mapValues(len).collect()],
        rows.collectAsMap(),
        rows.countByKey()["missing"],
        rows.lookup("b"),
    )


@gives(["ccc", "bb", "dd", "a"], ["a", "B", "c"], ["dd", "ccc"], ["a", "bb"], [9, 5], "ccc")
def ordering(spark, sc, folder):
    class Version:
        def __init__(self, number):
            self.number = number

        def __lt__(self, other):
            return self.number < other.number

    words = sc.parallelize(["bb", "a", "ccc", "dd"])
    return (
        words.sortBy(len, ascending=False).collect(),
        sc.parallelize("cBa").keyBy(str).sortByKey(keyfunc=str.lower).keys().collect(),
        words.top(2),
        words.takeOrdered(2, key=len),
        sc.parallelize([5, 9, 1]).top(2, key=Version),
        words.max(key=len),
    )


@gives(
    "(count: 4, mean: 4.0, stdev: 1.0, max: 5.0, min: 3.0)",
    (16.0, 1.0, 4 / 3, 4 / 3),
    ([3, 4, 5], [2, 2]),
    ([0.0, 0.5, 1.0], [1, 2]),
    ([7, 7], [1]),
    ([0, 4, 5], [2, 2]),
    (0, 0.0, True, []),
)
def numbers(spark, sc, folder):
    values, empty = sc.parallelize([3, 5, 3, 5]), sc.parallelize([])
    stats = values.stats()
    return (
        str(stats),
        (stats.sum(), values.variance(), values.sampleVariance(), stats.asDict()["variance"]),
        values.histogram(2),
        sc.parallelize([0.0, None, 0.5, float("nan"), 1.0]).histogram(2),
        sc.parallelize([7]).histogram(3),
        (values + sc.parallelize([-1, 6])).histogram([0, 4, 5]),
        (empty.sum(), empty.mean(), empty.isEmpty(), empty.top(1)),
    )


@gives("47", 2.5, [0, 1, 2], ["x", "?"], 2)
def shared_variables(spark, sc, folder):
    class Union(spark.AccumulatorParam):
        def zero(self, value):
            return set()

        def addInPlace(self, seen, more):
            seen |= more
            return seen

    total, weight, seen = sc.accumulator(2), sc.accumulator(0.0), sc.accumulator(set(), Union())
    names, calls = sc.broadcast({0: "x"}), sc.accumulator(0)

    def visit(number):
        nonlocal total
        total += number
        weight.add(0.25)
        seen.add({number % 3})

    def look_up(number):
        calls.add(1)
        return names.value.get(number, "?")

    sc.range(10).foreach(visit)
    found = sc.range(2).map(look_up).cache()
    found.count()
    return str(total), weight.value, sorted(seen.value), found.collect(), calls.value


@gives([("k", 123)], [0, 1, 2], [3, 4], ["a", "b"], [7], [["b"], ["a", "b"]])
def variables_are_captured_at_a_shuffle_a_union_or_a_cache(spark, sc, folder):
    digits, copies, kept, looked_up = sc.parallelize([("k", 0)]), sc.emptyRDD(), sc.range(5), []
    for n in range(3):
        digits = digits.map(lambda pair: ("k", 10 * pair[1] + n + 1)).reduceByKey(add)
        copies = copies.union(sc.range(1).map(lambda _: n))
        kept = kept.filter(lambda number: number != n).cache()
    for letter in "ab":
        shared = sc.broadcast(letter)
        looked_up.append(sc.range(1).map(lambda _: shared.value).distinct())
    late = sc.range(1).map(lambda _: n)
    n = 7
    wanted = {"b"}
    letters = sc.parallelize("ab").filter(wanted.__contains__)
    before = letters.repartition(1)
    wanted.add("a")
    return (
        digits.collect(),
        copies.collect(),
        kept.collect(),
        sc.union(looked_up).collect(),
        late.collect(),
        [before.collect(), letters.collect()],
    )


@gives(["('A', 1)", "B"], [], ["hello"], 3)
def pipes(spark, sc, folder):
    records, visited = sc.parallelize([("a", 1), "b\n"], 1), sc.accumulator(0)

    def lazily(numbers):
        for _ in numbers:
            visited.add(1)
            yield

    sc.range(3).foreachPartition(lazily)
    return (
        records.pipe("tr a-z A-Z").collect(),
        records.pipe("grep absent").collect(),
        records.pipe("printenv WORD", {"WORD": "hello", "PATH": os.environ["PATH"]}).collect(),
        visited.value,
    )


@gives("Disk Memory Serialized 1x Replicated", "StorageLevel(False, False, False, False, 1)", False)
def storage_levels(spark, sc, folder):
    rdd = sc.range(3).persist(spark.StorageLevel.MEMORY_AND_DISK)
    return str(rdd.getStorageLevel()), repr(rdd.unpersist().getStorageLevel()), rdd.is_cached


@gives(True, [20, 7, 0], ["a", "a"], 5)
def samples(spark, sc, folder):
    parts = sc.range(100).randomSplit([1, 0, 2.5], seed=1)
    letters = sc.parallelize("aba").keyBy(str)
    return (
        sorted(sc.union(parts).collect()) == list(range(100)),
        [len(sc.range(7).takeSample(*how)) for how in [(True, 20), (False, 20), (True, 0)]],
        letters.sampleByKey(False, {"a": 1.0, "b": 0.0}).keys().collect(),
        sc.range(5).sample(False, 1.5).count(),
    )


@gives(["side data"], [42])
def side_files(spark, sc, folder):
    (folder / "side.txt").write_text("side data")
    (folder / "added_module.py").write_text("ANSWER = 42")
    sc.addFile(str(folder / "side.txt"))
    sc.addPyFile(str(folder / "added_module.py"))
    files = spark.SparkFiles

    def read(name):
        with open(files.get(name)) as file:
            return file.read()

    answers = sc.range(1).map(lambda _: __import__("added_module").ANSWER)
    return sc.parallelize(["side.txt"]).map(read).collect(), answers.collect()


@gives([("Point(x=0, y=1)", 2), ("Point(x=1, y=1)", 1)])
def named_tuples(spark, sc, folder):
    Point = namedtuple("Point", "x y")
    counts = sc.parallelize([Point(0, 1), Point(1, 1), Point(0, 1)]).countByValue()
    return (sorted((repr(point), count) for point, count in counts.items()),)


@gives([("a", 1.361), ("b", 0.575), ("c", 1.064)])
def page_rank(spark, sc, folder):
    edges = sc.parallelize(["a b", "a c", "b c", "c a", "a b"]).map(lambda s: tuple(s.split()))
    links = edges.distinct().groupByKey().cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(2):
        joined = links.join(ranks).values()
        shares = joined.flatMap(lambda row: [(page, row[1] / len(row[0])) for page in row[0]])
        ranks = shares.reduceByKey(add).mapValues(lambda share: 0.15 + 0.85 * share)
    return (ordered(ranks.mapValues(lambda rank: round(rank, 3))),)
