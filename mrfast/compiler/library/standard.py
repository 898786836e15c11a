"""The rest of the standard library: math, json, csv, collections, itertools and a few more."""

import operator
import sys
from functools import partial
from itertools import islice
from typing import Any

from mrfast.compiler import bindings
from mrfast.compiler.frontend.builder import Builder
from mrfast.compiler.frontend.symbols import (
    NONE,
    Namespace,
    Partial,
    Symbol,
    Tuple,
    constant_of,
    is_function,
)
from mrfast.compiler.instructions import Constant
from mrfast.compiler.library import prelude
from mrfast.compiler.library.builtin_functions import filled
from mrfast.compiler.library.rules import (
    in_python,
    inlined,
    native,
    on_all_items,
    rule,
    to_interpreter,
)
from mrfast.compiler.machine.objects import DEFAULT_FACTORIES
from mrfast.compiler.members import MISSING
from mrfast.compiler.primitives.control import COUNTER, DEFAULT_OTHER, KINDS
from mrfast.compiler.primitives.json_text import Option

_CSV_FIELD_LIMIT = 131_072

for _name in "trunc floor ceil sqrt exp log log2 log10 sin cos asin radians isnan".split():
    native(f"math.{_name}")
native("math.pow", least=2)
native("math.atan2", least=2)
native("decimal.Decimal")

# Functions that change nothing, and whose results depend only on their arguments.
for _module, _names in {
    "math": """acos acosh asinh atan atanh cbrt comb copysign cosh degrees dist erf erfc exp2 expm1
        fabs factorial fmod frexp gamma gcd hypot isclose isfinite isinf isqrt lcm ldexp lgamma
        log1p modf perm remainder sinh tan tanh""",
    "os.path": "basename dirname join normpath split",
    "unicodedata": "category combining normalize",
    "urllib.parse": "parse_qs parse_qsl quote quote_plus unquote unquote_plus",
    "html": "escape unescape",
    "zlib": "adler32 crc32",
    "_bisect": "bisect_left bisect_right",
    "base64": "b64decode b64encode urlsafe_b64decode urlsafe_b64encode",
}.items():
    rule(*(f"{_module}.{name}" for name in _names.split()))(in_python)

for _name in "fmean mean median pstdev pvariance stdev variance".split():
    rule(f"statistics.{_name}")(on_all_items)
rule("math.fsum", "math.prod")(on_all_items)

for _name in "debug info warning error exception critical log".split():
    rule(f"logging.{_name}", f"logging.Logger.{_name}")(to_interpreter)
rule("traceback.print_exc", "_warnings.warn")(to_interpreter)

inlined("functools.reduce", prelude.reduced)
inlined("heapq.nlargest", prelude.largest)
inlined("heapq.nsmallest", prelude.smallest)
inlined("_heapq.heappush", prelude.push_on_heap)
inlined("_heapq.heappop", prelude.pop_from_heap)
inlined("_heapq.heapreplace", prelude.replace_on_heap)
inlined("_heapq.heappushpop", prelude.push_and_pop_heap)


@rule(*(f"_hashlib.openssl_{name}" for name in ("md5", "sha1", "sha256", "sha512")))
def _digest(builder: Builder, function: Any, data: Symbol, /, **options: Symbol) -> Symbol:
    if options.keys() - {"usedforsecurity"}:
        raise TypeError
    builder.expect(data, 1 << KINDS[bytes], None)
    start = partial(function, **{name: constant_of(each, bool) for name, each in options.items()})

    def method(name: str) -> Symbol:
        digest = Constant(lambda whole: getattr(start(whole), name)())
        return Partial(Constant(prelude.in_python), [digest, data])

    return Namespace({name: method(name) for name in ("digest", "hexdigest")})


@rule("os.path.splitext")
def _split_extension(builder: Builder, function: Any, path: Symbol, /) -> Symbol:
    return builder.apply(prelude.split_extension, path, Constant(function))


@rule("str.maketrans")
def _make_translation(builder: Builder, function: Any, /, *parts: Symbol) -> Symbol:
    known = [constant_of(part, str) for part in parts]
    if MISSING in known:
        return builder.python(function, *parts)
    return Constant(function(*known), is_fixed=False)


# collections and itertools


@rule("collections.Counter")
def _counter(builder: Builder, _: Any, items: Symbol | None = None, /) -> Symbol:
    return filled(builder, builder.dict_of([], COUNTER), items)


@rule("collections.defaultdict")
def _default_dict(builder: Builder, _: Any, factory: Symbol, /) -> Symbol:
    if (tag := DEFAULT_FACTORIES.get(constant_of(factory, type))) is not None:
        return builder.dict_of([], tag)
    if not is_function(factory):
        raise builder.refuse("makes a defaultdict whose factory is not known in advance")
    made = builder.dict_of([], DEFAULT_OTHER)
    builder.factories[made] = factory
    return made


@rule("itertools.chain")
def _chain(builder: Builder, _: Any, first: Symbol, /, *others: Symbol) -> Symbol:
    for other in others or [Constant(())]:
        first = builder.apply(prelude.chained, first, other)
    return first


@rule("itertools.chain.from_iterable")
def _flatten(builder: Builder, _: Any, iterables: Symbol, /) -> Symbol:
    return builder.apply(prelude.flattened, builder.iterator(iterables))


@rule("itertools.starmap", "itertools.takewhile", "itertools.dropwhile")
def _with_function(builder: Builder, kind: Any, function: Symbol, items: Symbol, /) -> Symbol:
    generators = {
        "starmap": prelude.starmapped,
        "takewhile": prelude.taken_while,
        "dropwhile": prelude.dropped_while,
    }
    return builder.apply(generators[kind.__name__], function, builder.iterator(items))


@rule("itertools.repeat")
def _repeat(builder: Builder, _: Any, item: Symbol, times: Symbol | None = None, /) -> Symbol:
    if times is None:
        return builder.apply(prelude.forever, item)
    builder.expect(times, 1 << KINDS[int], None)
    return builder.apply(prelude.repeated, item, builder.apply(range, times))


@rule("itertools.islice")
def _islice(
    builder: Builder, _: Any, items: Symbol, a: Symbol, b: Symbol | None = None, /
) -> Symbol:
    start, stop = (a, b) if b else (Constant(0), a)
    allowed: list[tuple[Symbol, list[type]]] = [(start, [int]), (stop, [int, type(None)])]
    for bound, kinds in allowed:
        if type(constant_of(bound, *kinds)) not in kinds:
            builder.expect(bound, sum(1 << KINDS[kind] for kind in kinds), None)
    return builder.apply(prelude.sliced, builder.iterator(items), start, stop)


@rule("itertools.accumulate")
def _accumulate(
    builder: Builder, _: Any, items: Symbol, /, func: Symbol = Constant(operator.add)
) -> Symbol:
    return builder.apply(prelude.accumulated, builder.iterator(items), func)


@rule("itertools.pairwise")
def _pairwise(builder: Builder, _: Any, items: Symbol, /) -> Symbol:
    return builder.apply(prelude.neighbours, builder.iterator(items))


@rule("itertools.combinations", "itertools.permutations", "itertools.product")
def _combinations(builder: Builder, function: Any, /, *arguments: Symbol) -> Symbol:
    if function.__name__ == "combinations" and constant_of(arguments[-1], int) == 2:
        (items, _) = arguments
        return builder.apply(prelude.pairs_from, builder.apply(list, items))
    if function.__name__ == "permutations" and constant_of(arguments[-1], int) == 2:
        (items, _) = arguments
        return builder.apply(prelude.ordered_pairs_from, builder.apply(list, items))
    if function.__name__ == "product" and len(arguments) == 2:
        return builder.apply(prelude.crossed, *[builder.apply(list, each) for each in arguments])
    collected = map(builder.collected, arguments)
    return builder.iterator(builder.python(partial(_at_most, function), *collected))


def _at_most(function: Any, *arguments: Any) -> list[Any]:
    """There can be very many. MemoryError sends the record to the interpreter."""
    items = list(islice(function(*arguments), 100_001))
    if len(items) > 100_000:
        raise MemoryError
    return items


# json and csv


@rule("json.loads")
def _loads(builder: Builder, function: Any, text: Symbol, /) -> Symbol:
    # The second operand is for the optimizer, which may list the keys that are read.
    return builder.primitive("json.loads", lambda found, _: function(found), text, NONE)


@rule("json.dumps")
def _dumps(builder: Builder, function: Any, value: Symbol, /, **keywords: Symbol) -> Symbol:
    options = {name: constant_of(each, object) for name, each in keywords.items()}
    if MISSING in options.values() or "cls" in options:
        raise builder.refuse("calls json.dumps with options that are not known in advance")
    reference = partial(function, **options)
    compact = options.pop("separators", None)
    flags = Option.ENSURE_ASCII * bool(options.pop("ensure_ascii", True))
    if options.keys() - {"default", "allow_nan"} or compact not in (None, (",", ":")):
        return builder.python(reference, value)
    return write_json(builder, reference, value, flags | Option.COMPACT * bool(compact))


def write_json(builder: Builder, reference: Any, value: Symbol, flags: int) -> Symbol:
    return builder.primitive("json.dumps", lambda v, _: reference(v), value, Constant(int(flags)))


@rule("csv.reader")
def _csv_reader(
    builder: Builder, function: Any, lines: Symbol, /, *dialect: Symbol, **keywords: Symbol
) -> Symbol:
    options = Tuple([builder.tuple_of(dialect), *map(Constant, keywords), *keywords.values()])
    if (known := constant_of(builder.tuple_of(options.items), tuple)) is MISSING:
        raise builder.refuse("calls csv.reader with options that are not known in advance")
    found = builder.bindings.read(bindings.item, Constant(_CsvDialects(function)), known)
    if found.value is None:
        raise builder.refuse("calls csv.reader with an escape character, or other rare options")
    return builder.apply(prelude.csv_rows, builder.iterator(lines), found)


@rule("csv.DictReader")
def _dict_reader(
    builder: Builder, _: Any, lines: Symbol, /, fieldnames: Symbol = NONE, **keywords: Symbol
) -> Symbol:
    if fieldnames is NONE:
        raise builder.refuse("calls csv.DictReader without fieldnames")
    builder.expect(fieldnames, 1 << KINDS[list] | 1 << KINDS[tuple], None)
    rest = [keywords.pop(name, NONE) for name in ("restkey", "restval")]
    dialect = [keywords.pop("dialect")] if "dialect" in keywords else []
    rows = builder.apply(sys.modules["_csv"].reader, lines, *dialect, **keywords)
    return builder.apply(prelude.csv_dicts, rows, fieldnames, *rest)


class _CsvDialects:
    """Gives the primitive's three bytes for some options. The csv module's settings can change."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def __getitem__(self, options: tuple[Any, ...]) -> bytes | None:
        named, count = options[1:], len(options) // 2
        keywords = dict(zip(named[:count], named[count:], strict=True))
        found = self._reader([], *options[0], **keywords).dialect
        signs = found.delimiter + (found.quotechar or "")
        if found.escapechar or found.quoting > 1 or not found.doublequote or not signs.isascii():
            return None
        if len(set(signs) - set("\r\n")) != 2 or (" " in signs and found.skipinitialspace):
            return None
        if sys.modules["_csv"].field_size_limit() < _CSV_FIELD_LIMIT:
            return None
        return bytes(signs.encode() + bytes([found.skipinitialspace]))


@rule("io.StringIO")
def _string_file(builder: Builder, _: Any, text: Symbol, /) -> Symbol:
    builder.expect(text, 1 << KINDS[str], None)
    return builder.apply(prelude.lines_of, text)
