"""`functools.cache`, `lru_cache` and `cached_property`, as a script or a notebook defines them."""

import os
import textwrap
import threading
from collections import Counter
from functools import cache, cached_property

import pytest

import mrfast

PRELUDE = """
import os, threading, time, mrfast
from collections import Counter
from functools import cache, cached_property, lru_cache

def stamp():
    return os.getpid(), os.urandom(8)

numbers = mrfast.parallelize(range(24), 12)
pairs = numbers.map(lambda n: (n, n))
"""


@pytest.fixture
def cell(default_engine):
    """Runs source as a notebook's cell. A last line that is an expression gives the result."""
    names = {"__name__": "__main__"}

    def run(source):
        *statements, last = textwrap.dedent(source).strip().splitlines()
        exec("\n".join(statements), names)
        return eval(last, names)

    exec(PRELUDE, names)
    return run


def is_once_per_worker(stamps):
    return len(set(stamps)) == len(dict(stamps))


@pytest.mark.parametrize("decorator", ["cache", "lru_cache", "lru_cache(maxsize=2, typed=True)"])
def test_a_cached_function_lives_as_long_as_the_worker(cell, decorator):
    stamps = cell(f"""
        @{decorator}
        def model(name):
            return stamp()
        numbers.map(lambda n: model("a")).collect()
    """)
    stamps += cell('numbers.repartition(5).map(lambda n: model("a")).collect()')
    assert len(stamps) == 48 and is_once_per_worker(stamps)


def test_it_ends_when_its_code_or_what_it_captures_changes(cell):
    use = "set(numbers.map(lambda n: model()).collect())"
    define = "@cache\ndef model():\n    return helper() {} RATE\n"
    assert cell("RATE = 2\ndef helper(): return 10\n" + define.format("+") + use) == {12}
    assert cell("RATE = 3\n" + use) == {13}
    assert cell("def helper(): return 20\n" + use) == {23}
    assert cell(define.format("*") + use) == {60}
    assert cell("RATE = [1]\n" + use.replace("model()", "sum(model())")) == {20}
    assert cell("RATE.append(2)\n" + use.replace("model()", "sum(model())")) == {60}


def test_a_class_that_is_defined_again_is_another_class(cell):
    source = """
        class Model:
            pass
        @cache
        def model():
            return Model()
        set(numbers.map(lambda n: isinstance(model(), Model)).collect())
    """
    assert cell(source) == cell(source) == {True}


def test_the_old_model_is_freed_before_the_new_one_is_loaded(cell):
    source = """
        import sys, weakref
        @cache
        def model():
            alive = vars(sys).setdefault("_models_in_test", weakref.WeakSet())
            __import__("gc").collect()
            alive.add(made := threading.Event())
            return made, len(alive), VERSION
        set(numbers.map(lambda n: model()[1]).collect())
    """
    for version in range(3):
        assert cell(f"VERSION = {version}\n" + textwrap.dedent(source)) == {1}


def test_closures_of_one_function_have_a_cache_each(cell):
    found = cell("""
        def loader(name):
            @cache
            def load():
                return name, stamp()
            return load
        a, b = loader("a"), loader("b")
        numbers.map(lambda n: (a(), b())).collect()
    """)
    for name, results in zip("ab", zip(*found, strict=True), strict=True):
        assert {named for named, _ in results} == {name}
        assert is_once_per_worker([stamp for _, stamp in results])


def test_recursion_and_the_methods_of_a_cache(cell):
    found = cell("""
        @cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def use(n):
            fib.cache_clear()
            return fib(80), fib.cache_info().misses, fib.__name__, fib.cache_parameters()["maxsize"]
        set(numbers.map(use).collect())
    """)
    assert found == {(23416728348467685, 81, "fib", None)}


@pytest.mark.parametrize("change", ["global TABLE; TABLE = {1: 2}", "TABLE[1] = 2"])
def test_a_function_that_sets_a_global_runs_in_every_task(cell, change):
    assert cell(f"""
        TABLE = {{}}
        @cache
        def set_up():
            {change}
        set(numbers.map(lambda n: set_up() or TABLE.get(1)).collect())
    """) == {2}


def test_concurrent_calls_load_once(cell):
    stamps = cell("""
        @cache
        def model():
            time.sleep(0.02)
            return stamp()
        numbers.map(lambda n: model(), concurrency=2).collect()
    """)
    assert is_once_per_worker(stamps)


def test_methods_of_other_classes_work_and_keep_no_instances(cell):
    assert cell("""
        class Scaler:
            @cached_property
            def rate(self):
                return 3
            @cache
            def scaled(self, n):
                return n * self.rate
        scaler = Scaler()
        numbers.map(lambda n: (scaler.scaled(n), Scaler.scaled.cache_info().currsize)).collect()
    """) == [(3 * n, 0) for n in range(24)]


JOB = """
class Tagger(mrfast.Job):
    language = "en"
    @cached_property
    def settings(self):
        return {{"language": self.language}}
    @{decorator}
    def model(self):
        return self.settings["language"], stamp(), {extra}
    def mapper(self, key, value):
        yield self.model{call}[:2]
Tagger().apply(pairs).collect()
"""


@pytest.mark.parametrize("extra", ["None", "threading.Lock()", "bytes(100_000)"])
@pytest.mark.parametrize("decorator", ["cached_property", "cache"])
def test_a_job_loads_once_for_each_worker_and_parameter(cell, decorator, extra):
    call = "()" if decorator == "cache" else ""
    found = cell(JOB.format(decorator=decorator, call=call, extra=extra))
    found += cell("Tagger().apply(pairs).collect()")
    assert {language for language, _ in found} == {"en"}
    assert is_once_per_worker([stamp for _, stamp in found])
    assert cell("set(Tagger(language='nb').apply(pairs).keys().collect())") == {"nb"}


class InMapperCounts(mrfast.Job):
    """Workers import this one."""

    @cached_property
    def counts(self):
        return Counter()

    @cached_property
    def alias(self):
        return [self.counts]

    @cached_property
    def total(self):
        return sum(self.counts.values())

    @cached_property
    def is_ready(self):
        self.step = 1
        return True

    def mapper(self, key, value):
        assert self.is_ready
        self.alias[0][value % 2] += value * self.step

    def mapper_final(self):
        yield from self.counts.items()
        yield "all", self.total

    def reducer(self, key, values):
        yield key, sum(values)


def test_a_property_can_still_be_a_partitions_own_state(engine):
    pairs = mrfast.parallelize(enumerate(range(24)), 12)
    assert dict(InMapperCounts().apply(pairs).collect()) == {0: 132, 1: 144, "all": 276}


class Base(mrfast.Job):
    @cached_property
    def model(self):
        return os.getpid(), os.urandom(8), threading.Lock()

    @cache  # noqa: B019
    def double(self, n):
        return 2 * n


class Derived(Base):
    def double(self, n):
        return super().double(n) + 1

    def mapper(self, key, value):
        yield self.model[:2], self.double(value)


def test_an_imported_job_inherits_and_overrides_them(engine):
    found = Derived().apply(mrfast.parallelize(enumerate(range(24)), 12)).collect()
    assert [value for _, value in found] == list(range(1, 48, 2))
    assert is_once_per_worker([stamp for stamp, _ in found])


def test_outside_a_task_they_are_as_python_has_them():
    job = Derived()
    assert job.model is job.model and job.model != Derived().model and job.double(2) == 5
