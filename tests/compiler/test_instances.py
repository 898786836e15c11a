"""Instances of the user's own classes behave in the machine as they do in CPython."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import pytest

import mrfast
from mrfast import parallelize
from tests.compiler.support import check, check_function, total

LINES = [f"{city},{n % 7},2024-01-{n % 28 + 1:02}" for n in range(40) for city in ("Oslo", "東京")]
LINES += ["Lima,x,2024-01-01", "Lima,-1,2024-01-01", "", "Lima,3,never"]


@dataclass
class Order:
    city: str
    quantity: int
    day: date
    tags: list = field(default_factory=list)
    price: float = 2.5
    TAX = 0.25

    def __post_init__(self):
        if self.quantity < 0:
            raise ValueError("negative")

    @classmethod
    def parse(cls, line):
        city, quantity, day = line.split(",")
        return cls(city, int(quantity), day=date.fromisoformat(day))

    @property
    def total(self):
        return self.quantity * self.price * (1 + self.TAX)

    @property
    def year(self):
        return self.day.year

    def split(self, parts):
        return [self.city.split("s")] * parts

    def letters(self):
        yield from self.city


@dataclass(frozen=True, order=True)
class Key:
    city: str
    count: int = 0


@dataclass(slots=True)
class Slim:
    city: str


class Tally:
    seen = 0

    def __init__(self, name):
        self.name = name

    def add(self, amount):
        self.seen += amount
        return self

    def __eq__(self, other):
        return self.name == other.name

    def __repr__(self):
        return f"Tally({vars(self)})"


class Doubling:
    def __init__(self, size):
        self.size = size

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, size):
        self._size = 2 * size


class Span(NamedTuple):
    start: int
    stop: int

    @property
    def width(self):
        return self.stop - self.start

    def holds(self, number):
        return self.start <= number < self.stop


WEEK = Span(0, 7)


def parse_or_none(line):
    try:
        return Order.parse(line)
    except ValueError:
        return None


def changed(line):
    order = Order.parse(line)
    order.tags.append(order.city)
    order.quantity += 1
    order.note = "new"
    return order, order.note, Order.parse(line).tags


def thawed(line):
    key = Key(line)
    key.count = 1


def slim_with_extra(line):
    Slim(line).other = 1


@pytest.mark.parametrize(
    "function",
    [
        Order.parse,
        changed,
        lambda line: (order := Order.parse(line)).total + order.year,
        lambda line: parse_or_none(line).split(2),
        lambda line: list(parse_or_none(line).letters()),
        lambda line: bool(parse_or_none(line)),
        lambda line: (Key(line), Key(line, count=2).count),
        lambda line: Slim(line).city,
        lambda line: Key(**dict.fromkeys(["city"], line)),
        lambda line: Order(line, **dict.fromkeys(["tags", "day", "quantity"], 1)).price,
        lambda line: Slim(*line.split(",")).city,
        lambda line: (Tally(line).seen, Tally(line).add(2).add(3)),
        lambda line: (Span(1, len(line)).width, Span(1, 9).holds(len(line)), WEEK.holds(len(line))),
    ],
)
def test_it_stays_in_the_machine(function):
    assert total(check_function(function, LINES), "interpreted_records") == 0


@pytest.mark.parametrize(
    "function",
    [
        thawed,
        slim_with_extra,
        Slim,
        lambda line: Doubling(len(line)).size,
        lambda line: Tally(line) == None,  # noqa: E711
        lambda line: f"{Tally(line)} {[Key(line)]}",
        lambda line: max(Key(line), Key("M")),
        lambda line: len({Key(line), Key(line)}),
        lambda line: Key(line).missing,
        lambda line: [tally := Tally(line), tally],
        lambda line: isinstance(Key(line), Key),
    ],
)
def test_the_interpreter_does_the_rest(function):
    check_function(lambda line: function(line) if line else None, LINES)


def merged(a, b):
    return Key(a.city, a.count + b.count)


@pytest.mark.parametrize(
    "job",
    [
        lambda d: d.key_by(lambda o: o.city).group_by_key().map_values(list),
        lambda d: d.repartition(3).map(lambda o: (o.city, o.day, o.tags)),
        lambda d: d.sort(key=lambda o: (o.quantity, o.day)),
        lambda d: d.map(lambda o: (o.city, Key(o.city, o.quantity))).reduce_by_key(merged),
    ],
)
def test_instances_cross_a_shuffle(job, tmp_path):
    path = tmp_path / "orders"
    path.write_text("\n".join(LINES))
    report = check(
        lambda: job(mrfast.read_text(path).map(parse_or_none).filter(bool)).collect(),
    )
    assert total(report, "interpreted_records") == total(report, "interpreted_fold_steps") == 0


def test_an_interpreted_function_gets_a_whole_instance(tmp_path):
    path = tmp_path / "orders"
    path.write_text("\n".join(LINES))
    check(lambda: mrfast.read_text(path).map(lambda s: (Slim(s), Tally(s))).map(id).count())
    check(lambda: mrfast.read_text(path).map(lambda s: (Slim(s), Tally(s).add(1))).take(3))


def test_a_graph_of_instances():
    root = Tally("root")
    root.children = [Tally(str(number)) for number in range(5)]
    for child in root.children:
        child.parent, child.siblings = root, root.children
    names = parallelize([root]).repartition(2).map(lambda t: t.children[3].parent.name)
    check(names.collect)


def test_sets_of_one_member_cross_a_shuffle():
    pairs = parallelize(range(50), 2).map(lambda n: (n % 3, [{n}, set(), frozenset([n]), {8, 0}]))
    check(pairs.group_by_key().map_values(list).collect)


class Account:
    def __init__(self):
        self.orders, self.cities = 0, set()

    def add(self, order):
        self.orders += order.quantity
        self.cities.add(order.city)
        return self

    def merge(self, other):
        self.orders += other.orders
        self.cities |= other.cities
        return self

    @property
    def spread(self):
        return self.orders / len(self.cities)

    def describe(self):
        return f"{sorted(self.cities)} {self.spread}"


@pytest.mark.parametrize("add", [Account.add, lambda account, order: account.add(order)])
def test_methods_run_in_a_fold_and_after_a_shuffle(add, tmp_path):
    path = tmp_path / "orders"
    path.write_text("\n".join(LINES))
    orders = mrfast.read_text(path).map(parse_or_none).filter(bool).key_by(lambda o: o.quantity)
    accounts = orders.aggregate_by_key(Account(), add, Account.merge)
    report = check(accounts.map_values(lambda account: account.describe()).collect)
    assert total(report, "interpreted_records") == total(report, "interpreted_fold_steps") == 0


def test_a_wrong_guess_at_the_class_changes_nothing():
    class Other:
        def describe(self):
            return "other"

    described = parallelize([Other(), Account().add(Order("a", 1, None))] * 3).repartition(2)
    check(described.map(lambda each: each.describe()).collect)


def test_a_captured_instance_may_be_changed_through_a_table():
    def job():
        first = Tally("first")
        table = {5: first}

        def count(number):
            if number % 20 in table:
                table[number % 20].add(1)
            return first.seen

        first.seen = 0
        return parallelize(range(100), 1).map(count).collect()

    check(job)
