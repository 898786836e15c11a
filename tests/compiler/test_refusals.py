"""What keeps state, or calls what is not known, is interpreted, and `explain` says why."""

import hashlib
import pkgutil
import re
import shlex
import site
import subprocess
import sys
from collections import Counter

import pytest

import mrfast
from mrfast import parallelize
from mrfast.compiler.library import rules
from mrfast.compiler.origins import qualified_name
from tests.compiler.support import check, outcome

WORDS = "to be or not to be that is the question".split()
calls = 0


def counting(word):
    global calls
    calls += 1
    return word


def recursive(n):
    return n and recursive(n - 1)


def numbering(words):
    for number, word in enumerate(words):
        yield number, word


def up_to_or(words):
    for word in words:
        if word == "or":
            break
        yield word


def with_total(words):
    total = 0
    for word in words:
        total += len(word)
    yield total


def without_repeats(words):
    seen = set()
    for word in words:
        if word not in seen:
            seen.add(word)
            yield word


def changed_after_adding(words):
    found = []
    for word in words:
        found.append(letters := [word])
        letters.append("!")
    return found


def mark(dataset):
    with mrfast.Engine(workers=0):
        return dataset.explain().splitlines()[-1].partition(") ")[2]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda word: hashlib.blake2b(word.encode()).hexdigest(), "calls .*blake2b"),
        (lambda word: hashlib.md5(word.encode()).name, "uses the attribute name of a digest"),
        (lambda word: setattr(word, "a", 1), "calls setattr"),
        (lambda word: shlex.split(word), "calls shlex.split"),
        (lambda word: print(word), "calls print"),
        (lambda word: word.stem(), "calls the method stem"),
        (lambda word: re.search(r"(.)\1", word) is None, "uses a pattern with a back reference"),
        (lambda word: [int, str][len(word) % 2](word), "calls a function that is not known"),
        (counting, "assigns calls, which outlives the record"),
        (recursive, "calls recursive, which is recursive"),
    ],
)
def test_explain_gives_the_line_and_the_reason(function, reason):
    first = function.__code__.co_firstlineno
    found = re.match(rf"\[python\] line (\d+) {reason}", mark(parallelize(WORDS).map(function)))
    assert found and first <= int(found[1]) <= first + 2


@pytest.mark.parametrize(
    "function", [numbering, up_to_or, with_total, without_repeats, changed_after_adding, sorted]
)
def test_a_loop_over_a_partition_that_keeps_state_is_interpreted(function):
    assert mark(parallelize(WORDS).map_partitions(function)).startswith("[python]")
    check(lambda: parallelize(WORDS, 1).map_partitions(function).collect(), native=False)


def test_a_rare_print_does_not_stop_compiling(capsys):
    def shout(word):
        if word == "or":
            print("found", word)
        return word.upper()

    check(lambda: parallelize(WORDS, 1).map(shout).collect(), forced_exits=())
    assert capsys.readouterr().out == "found or\n" * 2


def test_a_captured_table_that_a_leaving_record_changes():
    def job():
        table = {"is": [], "be": []}

        def note(word):
            if word in ("is", "be"):
                table[word].append((len(word) << 70) % 7)
            return len(table["is"]) + len(table["be"])

        return parallelize(WORDS, 1).map(note).collect()

    check(job)


def test_a_captured_set_that_an_interpreted_neighbour_changes():
    def job():
        seen = set()
        words = parallelize([" ".join(WORDS)], 1).flat_map(lambda line: line.split(" "))
        return words.filter(lambda w: w not in seen).map(lambda w: seen.add(w) or w).collect()

    check(job)
    assert outcome(job)[0] == repr(list(dict.fromkeys(WORDS)))


def test_a_list_that_an_interpreted_neighbour_changes():
    def twice(word):
        letters = list(word)
        yield letters
        yield letters

    def job():
        lists = parallelize(WORDS, 1).flat_map(twice)
        return lists.map(lambda letters: (hash(0), letters.append("!"), len(letters))).collect()

    check(job, native=False)


def test_a_cached_program_follows_what_its_function_captures():
    def scaled(factor, names):
        return parallelize([1, 2], 1).map(lambda n: (n * factor, names[n])).collect()

    with mrfast.Engine(workers=0):
        for factor, names in [(1, "abc"), (1.0, "abc"), (True, [0, 1, 2]), (True, [3, 4, 5])]:
            assert repr(scaled(factor, names)) == repr([(n * factor, names[n]) for n in (1, 2)])


def test_a_replaced_builtin_is_not_taken_for_the_real_one(monkeypatch):
    def job():
        return parallelize(WORDS, 1).map(lambda word: len(word)).sum()

    assert outcome(job)[0] == "30"
    monkeypatch.setitem(globals(), "len", lambda _: 1)
    assert outcome(job)[0] == "10"


def test_turning_it_off(monkeypatch):
    monkeypatch.setenv("MRFAST_COMPILE", "0")
    assert mark(parallelize(WORDS).map(len)) == "[python]"
    with mrfast.Engine(workers=0, compile=True):
        assert parallelize(WORDS).map(len).explain().endswith("[native]")


def test_the_engines_own_functions_have_the_names_that_the_rules_expect():
    for name in (name for name in rules._RULES if name.startswith("mrfast.")):
        assert qualified_name(pkgutil.resolve_name(name)) == name


# What only the interpreter runs, such as the code after a print, still counts.


def counting_after_a_print(words):
    skipped = 0
    for word in words:
        if word == "or":
            print("skipping", word)
            skipped += 1
        yield word, skipped


def stopping_after_a_print(words):
    for word in words:
        if word == "or":
            print("stopping")
            break
        yield word


def sharing_an_iterator(words):
    numbers = iter(range(3)) if WORDS else iter(())
    for word in words:
        yield word, list(numbers)


@pytest.mark.parametrize(
    "function", [counting_after_a_print, stopping_after_a_print, sharing_an_iterator]
)
def test_state_that_is_easy_to_miss(function):
    check(lambda: parallelize(WORDS, 1).map_partitions(function).collect(), native=False)


def test_a_list_of_results_whose_items_a_later_function_changes():
    def with_sizes(words):
        found = []
        for word in words:
            found.append(letters := list(word))
            found.append([len(letters)])
        return found

    def job():
        lists = parallelize(WORDS, 1).map_partitions(with_sizes)
        return lists.map(lambda items: str(items.pop())).collect()

    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_a_generator_that_several_records_share():
    def letters(word):
        yield from word

    def job():
        pairs = parallelize(WORDS, 1).map(lambda word: (letters(word), word))
        return pairs.flat_map_values(list).map(lambda pair: list(pair[0])).collect()

    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_a_method_of_dict_on_a_counter():
    def updated(word):
        dict.update(counts := Counter(word), [("x", 5)])
        return counts

    check(lambda: parallelize(WORDS, 1).map(updated).collect(), native=False)


def test_a_captured_table_that_is_changed_after_a_print():
    def job():
        table = {"or": []}

        def note(word):
            if word == "or":
                print("found")
                table[word].append(word)
            return len(table["or"])

        return parallelize(WORDS, 1).map(note).sum()

    check(job)


def test_a_partition_loop_that_catches_the_errors_of_earlier_functions():
    def until_an_error(numbers):
        try:
            yield from numbers
        except Exception:
            return

    def job():
        inverses = parallelize([1, 2, 0, 4], 1).map(lambda n: 1 / n)
        return inverses.map_partitions(until_an_error).collect()

    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_a_generator_that_is_dropped_inside_its_try():
    def first_letter(word):
        log = []

        def letters():
            try:
                yield from word
            finally:
                log.append("closed")

        return next(letters()), log

    check(lambda: parallelize(WORDS, 1).map(first_letter).collect(), native=False)


def test_an_inner_list_that_an_interpreted_neighbour_changes():
    def job():
        table = {"seen": (seen := [])}
        noted = parallelize(WORDS, 1).map(lambda word: seen.append(word) or word)
        return noted.map(lambda word: len(word) + len(table["seen"])).sum()

    assert outcome(job)[0] == outcome(job, compile=False)[0]


def test_a_global_that_an_installed_neighbour_assigns():
    source = """
count = 0
def number(word): return word, count
def bump(word):
    global count
    count += 1
    return word
"""

    def job():
        installed = f"{site.getsitepackages()[0]}/jobs.py"
        exec(compile(source, installed, "exec"), module := {"__name__": "jobs"})
        return parallelize(WORDS, 1).map(module["bump"]).map(module["number"]).distinct().count()

    assert outcome(job)[0] == repr(len(WORDS))


def test_importing_mrfast_does_not_load_the_compiler():
    program = "import sys, mrfast; print(*sorted(m for m in sys.modules if '.compiler.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert loaded.split() == ["mrfast.compiler.transforms"]  # It only describes a chain's steps.
