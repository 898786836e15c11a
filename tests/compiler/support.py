"""Runs a job with and without the compiler. CPython is the oracle."""

import mrfast
from mrfast.compiler.compiling import compile_chain
from mrfast.compiler.machine.heap import Heap
from mrfast.compiler.machine.machine import Machine, Stop
from mrfast.compiler.machine.rows import ObjectRows
from mrfast.compiler.machine.sinks import ObjectSink
from mrfast.compiler.transforms import Ending, Shape, Transform, Verb
from mrfast.context import Tuning


def outcome(job, **settings):
    """The repr of what the job returns, or its error; then its report."""
    with mrfast.Engine(workers=0, **settings):
        try:
            shown = repr(job())
        except mrfast.MrfastError as error:
            shown = f"{type(error).__name__}: {str(error).splitlines()[0]}"
        return shown, mrfast.last_report()


def total(report, name):
    return sum(getattr(stage.metrics, name) for stage in report.stages)


def check(job, *, native=True, forced_exits=(3,), **settings):
    """Asserts that compiling changes nothing, even if records are forced out of the machine."""
    expected, interpreted = outcome(job, compile=False, **settings)
    assert total(interpreted, "native_records") == 0
    found, report = outcome(job, **settings)
    assert found == expected
    assert report.counters == interpreted.counters
    assert bool(total(report, "native_records")) == native
    for every in forced_exits:
        found, forced = outcome(job, tuning=Tuning(forced_exits=every), **settings)
        assert found == expected
        assert forced.counters == interpreted.counters
    return report


def catching(function):
    """Gives the name of the exception that the function raises, so that one job shows them all."""

    def caught(record):
        try:
            return "ok", function(record)
        except ZeroDivisionError:
            return "ZeroDivisionError"
        except KeyError:
            return "KeyError"
        except IndexError:
            return "IndexError"
        except ValueError:
            return "ValueError"
        except TypeError:
            return "TypeError"
        except AttributeError:
            return "AttributeError"
        except Exception:
            return "another"

    return caught


def check_function(function, records):
    """Compares a function on each record. Returns the compiled run's report."""
    caught = catching(function)

    def job():
        return mrfast.parallelize(records, 1).map(caught).collect()

    with mrfast.Engine(workers=0):
        plan = mrfast.parallelize(records, 1).map(caught).explain()
        assert "[python]" not in plan, plan
        # A record at a time, or many that leave would keep the others from being tried.
        found = mrfast.parallelize(records, len(records)).map(caught).collect()
        report = mrfast.last_report()
    with mrfast.Engine(workers=0, compile=False):
        expected = job()
    for record, ours, theirs in zip(records, found, expected, strict=True):
        assert repr(ours) == repr(theirs), f"on {record!r}"
    assert total(report, "native_records") > 0
    return report


LEFT = object()


class Native:
    """Runs a function in the machine, without a job around it, so that every record is tried."""

    def __init__(self, function, forced_exits=0):
        compiled = compile_chain(False, [Transform(Verb.MAP, function)], Ending(Shape.OBJECT))
        constants = compiled.program.constants(compiled.values)
        self._sink = ObjectSink(1)
        self._machine = Machine(
            compiled.program, constants, Heap(1 << 20, True), self._sink, forced_exits
        )

    def __call__(self, record):
        """The function's result, or LEFT if the record is one for the interpreter."""
        rows = ObjectRows(iter([record]), 1)
        while (stop := self._machine.run(rows)) == Stop.FULL:
            pass
        results = [result for piece in self._sink.take() for result in piece]
        assert len(results) == (stop == Stop.EXHAUSTED)
        return results[0] if results else LEFT


def compare(function, native, record):
    """Asserts that the machine gives what CPython does, or leaves. Returns whether it stayed."""
    if (found := native(record)) is LEFT:
        return False
    shown, expected = repr(found), repr(function(record))
    assert shown == expected, f"on {record!r}\nmachine: {shown}\nCPython: {expected}"
    return True
