"""The inputs of the `programs` suite: seeded imitations of everyday files, faults included."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from benchmarks.idioms import NO_SEPARATOR
from benchmarks.inputs import Rng, Rows, chunked_lines

START = 1_704_067_200  # 1 January 2024
DAY = 86_400
CUSTOMER_COUNT = 200_000

COMMON_WORDS = {
    "english": "the of and to a in is that it was for with as his on be at by this had not are but "
    "from or have an they which you were her all she there would their we him been has when who",
    "french": "de la le et les des en un à du une que est pour qui dans été par plus pas même où",
    "russian": "и в не на что он как это по но они из за для было она так его все только уже",  # noqa: RUF001
}
CONSONANTS_AND_VOWELS = {
    "english": ("tnsrhldcmfpgwbvk", "eaoiu"),
    "french": ("srntlcmpdvgbçf", "eaiouéèê"),
    "russian": ("нтсрвлкмдпзбгчжш", "оеаиуыя"),
}
COUNTRIES = ["US", "GB", "DE", "FR", "CA", "IN", "BR", "JP", "AU", "ES", "IT", "MX", "NL", "SE"]
CATEGORIES = ["books", "electronics", "clothing", "home", "toys", "sports", "beauty", "grocery"]
FIRST_NAMES = ["James", "Mary", "Wei", "Priya", "José", "Anna", "Mohammed", "Zoë", "Tom", "Sofia"]
BROWSERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/120.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_2 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0",
    "curl/8.4.0",
]


def _ranks(rng: Rng, size: int, shape: Any) -> Any:
    """Numbers below `size` that follow Zipf's law: rank r occurs about in proportion to 1/r."""
    return ((size + 1) ** rng.random(shape)).astype(np.int64) - 1


def _skewed(rng: Rng, values: Sequence[Any], count: int) -> list[Any]:
    return [values[rank] for rank in _ranks(rng, len(values), count).tolist()]


def _weighted(rng: Rng, weights: dict[Any, float], count: int) -> list[Any]:
    shares = np.array(list(weights.values())) / sum(weights.values())
    return rng.choice(np.array(list(weights), object), count, p=shares).tolist()


def _between(rng: Rng, low: int, high: int, count: int) -> list[int]:
    return rng.integers(low, high, count).tolist()


def _times(seconds: Any, pattern: str) -> list[str]:
    distinct, positions = np.unique(seconds, return_inverse=True)
    texts = [time.strftime(pattern, time.gmtime(second)) for second in distinct.tolist()]
    return [texts[position] for position in positions.tolist()]


def _spoiled(rng: Rng, values: list[Any], share: float, bad: Sequence[str]) -> list[Any]:
    for row in np.flatnonzero(rng.random(len(values)) < share):
        values[row] = bad[rng.integers(len(bad))]
    return values


def _some_cut_short(rng: Rng, lines: Iterable[str], longest: int) -> list[str]:
    """Cut one line in 500 short, as a writer that crashed would."""
    result = list(lines)
    for row in np.flatnonzero(rng.random(len(result)) < 0.002):
        result[row] = result[row][: rng.integers(1, longest)]
    return result


@cache
def _vocabulary(language: str) -> list[str]:
    """The language's common words, then some 40,000 made-up ones, the shorter ones mostly first."""
    rng = np.random.default_rng(list(language.encode()))
    consonants, vowels = CONSONANTS_AND_VOWELS[language]
    syllables = [a + b + c for c in ["", *consonants[:4]] for a in consonants for b in vowels]
    lengths = 2 + rng.poisson(0.06 * np.log(np.arange(1, 45_000)))
    drawn = iter(_skewed(rng, rng.permutation(syllables).tolist(), lengths.sum()))
    made_up = ["".join(next(drawn) for _ in range(length)) for length in lengths]
    return list(dict.fromkeys([*COMMON_WORDS[language].split(), *made_up]))


@cache
def _names() -> list[str]:
    return [word.title() for word in _vocabulary("english")[100:]]


def _access_log(rng: Rng, rows: Rows, scale: float) -> list[str]:
    count = len(rows)
    addresses = (np.arange(1, 100_000) * 2_654_435_761 % 2**32).tolist()
    clients = [".".join(map(str, address.to_bytes(4))) for address in addresses]
    shapes = ["/products/{}", "/blog/{}.html", "/img/{}.png", "/products/{}?ref=home", "/js/{}.js"]
    urls = [shapes[rank % 5].format(name.lower()) for rank, name in enumerate(_names())]
    statuses = _weighted(rng, {200: 84, 304: 7, 301: 2, 404: 5, 403: 1, 500: 1}, count)
    sizes = rng.lognormal(8.5, 1.3, count).astype(np.int64).tolist()
    lines = map(
        '{} - {} [{} +0000] "{} {} HTTP/1.1" {} {} "{}" "{}"'.format,
        _skewed(rng, clients, count),
        _weighted(rng, {"-": 97, "admin": 1, "jsmith": 2}, count),
        _times(START + rows // 4, "%d/%b/%Y:%H:%M:%S"),
        _weighted(rng, {"GET": 90, "POST": 8, "HEAD": 2}, count),
        _skewed(rng, urls, count),
        statuses,
        ["-" if status == 304 else size for status, size in zip(statuses, sizes, strict=True)],
        _skewed(rng, ["-", *(f"https://shop.example{url}" for url in urls[:500])], count),
        _skewed(rng, BROWSERS, count),
    )
    return _some_cut_short(rng, lines, 35)


def _orders(rng: Rng, rows: Rows, scale: float) -> list[str]:
    count = len(rows)
    firsts, lasts = _skewed(rng, FIRST_NAMES, count), _skewed(rng, _names(), count)
    names = _weighted(rng, {"{0} {1}": 6, "{1}, {0}": 3, " {0} {1} ": 1}, count)
    emails = {"{1}{2}@mail.example": 6, "{0:.1}.{1}@Example.COM": 3, " {1}@shop.example ": 1}
    phones = {"({}) {}-{}": 4, "{}-{}-{}": 3, "{}.{}.{}": 1, "+1 {} {} {}": 1.5, "{1}-{2}": 0.5}
    phone_parts = [_between(rng, low, low * 5, count) for low in (200, 200, 2000)]
    addresses = map(str.format, _weighted(rng, emails, count), firsts, lasts, (rows % 97).tolist())
    prices = [f"{price:.2f}" for price in (1 + rng.lognormal(3, 1, count)).tolist()]
    lines = map(
        "\t".join(["{}"] * 10).format,
        (10_000_000 + rows).tolist(),
        _times(START + rows // 5, "%Y-%m-%d %H:%M:%S"),
        # A few orders are from customers who are no longer on file.
        (rng.random(count) ** 2 * CUSTOMER_COUNT * scale * 1.02).astype(np.int64).tolist(),
        map(str.format, names, firsts, lasts),
        _spoiled(rng, list(addresses), 0.03, ["", "none"]),
        map(str.format, _weighted(rng, phones, count), *phone_parts),
        _skewed(rng, COUNTRIES, count),
        _skewed(rng, CATEGORIES, count),
        _spoiled(rng, _skewed(rng, range(1, 13), count), 0.002, ["", "two"]),
        _spoiled(rng, prices, 0.005, ["", "N/A", "$9.99"]),
    )
    return _some_cut_short(rng, lines, 35)


def _customers(rng: Rng, rows: Rows, scale: float) -> Iterable[str]:
    return map(
        "{}\t{}\t{}".format,
        rng.permutation(rows).tolist(),
        _skewed(rng, ["consumer", "small business", "corporate", "education"], len(rows)),
        _times(START - DAY * rng.integers(1, 3650, len(rows)), "%Y-%m-%d"),
    )


def _listings(rng: Rng, rows: Rows, scale: float) -> list[str]:
    count = len(rows)
    listed = START - DAY * rng.integers(200, 1500, count)
    sold = listed + DAY * rng.geometric(0.02, count)
    remarks = [
        '"Bright, spacious home close to schools, shops and parks"',
        "Newly renovated with a large garden and a garage",
        '"Sold ""as is"", needs a new roof"',
        "",
        '"Quiet street, open kitchen, café around the corner"',
    ]
    lines = map(
        '{},{},"{} {} {}",{},{},"{} bds, {} ba, {:,} sqft",{},{},{}'.format,
        (5_000_000 + rows).tolist(),
        _skewed(rng, ["House for sale", "Condo for sale", "Townhouse", "Foreclosure"], count),
        _between(rng, 1, 3000, count),
        _skewed(rng, _names(), count),
        _skewed(rng, ["St", "Ave", "Rd, Apt 2", "Blvd, Unit 14"], count),
        _skewed(rng, _names()[:300], count),
        (1000 * rng.integers(90, 2500, count)).tolist(),
        _between(rng, 1, 7, count),
        _between(rng, 1, 4, count),
        _between(rng, 400, 5000, count),
        _spoiled(rng, _times(listed, "%m/%d/%Y"), 0.003, ["unknown", "02/30/2022"]),
        _spoiled(rng, _times(sold, "%Y-%m-%d"), 0.05, ["", "pending"]),
        _skewed(rng, remarks, count),
    )
    return _some_cut_short(rng, lines, 16)


def _events(rng: Rng, rows: Rows, scale: float) -> list[str]:
    count = len(rows)
    # Events come in visits of eight, which the shuffle at the end interleaves.
    visitors = (rng.random(count // 8 + 1) ** 2 * 60_000 * scale).astype(np.int64)
    users = [f'"u{user:06}"' for user in visitors.repeat(8)[:count].tolist()]
    kinds = _weighted(rng, {"view": 55, "click": 20, "search": 10, "purchase": 15}, count)
    items = [
        f'{{"sku": "SKU-{sku:05}", "quantity": {quantity}, "cents": {199 + sku * 37 % 9000}}}'
        for sku, quantity in zip(
            _skewed(rng, range(5000), 50_000), _skewed(rng, range(1, 6), 50_000), strict=True
        )
    ]
    baskets = [", ".join(items[start : start + 1 + start % 3]) for start in range(len(items))]
    details = {
        "view": [f'"seconds": {tenths / 10}' for tenths in range(1, 3000)],
        "click": [f'"target": "button-{name}", "new_tab": false' for name in CATEGORIES],
        "search": [f'"query": "\\"{word}\\" caf\\u00e9"' for word in _vocabulary("french")],
        "purchase": [f'"items": [{basket}]' for basket in baskets],
    }
    devices = [
        f'"device": {{"os": "{name}", "version": "{version}", "mobile": {mobile}}}, '
        for name, version, mobile in [
            ("android", "14", "true"),
            ("ios", "17.2", "true"),
            ("windows", "10.0", "false"),
            ("macos", "14.2.1", "false"),
        ]
    ]
    picks = zip(kinds, _between(rng, 0, 2**30, count), strict=True)
    lines = map(
        '{{"id": "{:016x}", "time": {}, "user": {}, "type": "{}", "page": "/products/{}", '
        '"country": "{}", {}{}}}'.format,
        _between(rng, 0, 2**63, count),
        (START + rows + rng.integers(0, 900, count)).tolist(),
        _spoiled(rng, users, 0.04, ["null"]),
        kinds,
        _skewed(rng, _vocabulary("english")[100:], count),
        _skewed(rng, COUNTRIES, count),
        _skewed(rng, [*devices, ""], count),
        [details[kind][pick % len(details[kind])] for kind, pick in picks],
    )
    in_visits = _some_cut_short(rng, lines, 100)
    return [in_visits[row] for row in np.argsort(rows + rng.integers(0, 900, count)).tolist()]


def _sentences(rng: Rng, language: str, count: int) -> list[str]:
    """Sentences of 6 to 24 words. As in real text, a word mostly has a few usual successors."""
    words = np.array(_vocabulary(language), object)
    successors = _ranks(np.random.default_rng(0), len(words), (len(words), 64))
    ranks = _ranks(rng, len(words), (24, count))
    for position in range(1, 24):
        usual = successors[ranks[position - 1], _ranks(rng, 64, count)]
        ranks[position] = np.where(rng.random(count) < 0.85, usual, ranks[position])
    # The second half of the table has each word with a comma after it.
    ranks[:5] += len(words) * (rng.random((5, count)) < 0.15)
    table = np.concatenate([words, words + ","])
    ends = _weighted(rng, {".": 85, "?": 7, "!": 5, ";": 3}, count)
    parts = zip(table[ranks.T].tolist(), _between(rng, 6, 25, count), ends, strict=True)
    return [" ".join(sentence[:length]).capitalize() + end for sentence, length, end in parts]


def _prose(rng: Rng, rows: Rows, scale: float) -> list[str]:
    shares = {"english": 0.7, "french": 0.15, "russian": 0.15}
    lines = [
        sentence
        for language, share in shares.items()
        for sentence in _sentences(rng, language, round(len(rows) * share))
    ]
    return [lines[row] for row in rng.permutation(len(lines)).tolist()]


def _transfers(rng: Rng, rows: Rows, scale: float) -> Iterable[str]:
    """An account and an amount. Nine amounts in ten have 30 digits."""
    count = len(rows)
    return map(
        str.format,
        _weighted(rng, {"0x{:040x}\t{}{}": 9, "0x{:040x}\t{}": 1}, count),
        [
            account * 0x9E3779B97F4A7C15**3 % 16**40
            for account in _skewed(rng, range(20_000), count)
        ],
        _between(rng, 10**14, 10**15, count),
        _between(rng, 10**14, 10**15, count),
    )


ORDER_COLUMNS = {
    "order_id": "VARCHAR",
    "time": "VARCHAR",
    "customer_id": "BIGINT",
    "name": "VARCHAR",
    "email": "VARCHAR",
    "phone": "VARCHAR",
    "country": "VARCHAR",
    "category": "VARCHAR",
    "quantity": "INTEGER",
    "price": "DOUBLE",
}
CUSTOMER_COLUMNS = {"customer_id": "BIGINT", "segment": "VARCHAR", "signed_up": "DATE"}
LISTING_COLUMNS = dict.fromkeys(
    ["id", "title", "address", "city", "price", "facts", "listed", "sold", "remarks"], "VARCHAR"
) | {"sold": "DATE"}
REQUEST_COLUMNS = dict.fromkeys(
    ["client", "ident", "login", "time", "zone", "request", "status", "size", "referrer", "agent"],
    "VARCHAR",
) | {"status": "INTEGER", "size": "BIGINT"}
EVENT_COLUMNS = {
    "time": "BIGINT",
    "user": "VARCHAR",
    "type": "VARCHAR",
    "page": "VARCHAR",
    "country": "VARCHAR",
    "device": "STRUCT(os VARCHAR)",
    "items": "STRUCT(sku VARCHAR, quantity INTEGER, cents INTEGER)[]",
}

ACCESS_LOG = chunked_lines("access-log", 1_010_000, _access_log)
ORDERS = chunked_lines("orders", 2_030_000, _orders, header="\t".join(ORDER_COLUMNS))
CUSTOMERS = chunked_lines("customers", CUSTOMER_COUNT, _customers, "\t".join(CUSTOMER_COLUMNS))
LISTINGS = chunked_lines("listings", 1_400_000, _listings, header=",".join(LISTING_COLUMNS))
EVENTS = chunked_lines("events", 970_000, _events)
PROSE = chunked_lines("prose", 1_830_000, _prose)
TRANSFERS = chunked_lines("transfers", 2_850_000, _transfers)


def _csv(columns: dict[str, str], options: str) -> str:
    return f"read_csv($path, columns = {columns}, auto_detect = false, {options})"


_TSV = "delim = '\t', header = true, quote = '', escape = '', ignore_errors = true"
_QUOTED = """quote = '"', escape = '"', ignore_errors = true"""
_LINES = f"delim = '{NO_SEPARATOR}', header = false, quote = '', escape = ''"

TABLES = {
    ACCESS_LOG: ("requests", _csv(REQUEST_COLUMNS, f"delim = ' ', nullstr = '-', {_QUOTED}")),
    ORDERS: ("orders", _csv(ORDER_COLUMNS, _TSV)),
    CUSTOMERS: ("customers", _csv(CUSTOMER_COLUMNS, _TSV)),
    LISTINGS: ("listings", _csv(LISTING_COLUMNS, f"header = true, {_QUOTED}")),
    EVENTS: ("events", f"read_ndjson($path, columns = {EVENT_COLUMNS}, ignore_errors = true)"),
    PROSE: ("prose", _csv({"line": "VARCHAR"}, _LINES)),
    TRANSFERS: (
        "transfers",
        _csv({"account": "VARCHAR", "amount": "HUGEINT"}, "delim = '\t', header = false"),
    ),
}
"""For each input, its name in SQL and DuckDB's own typed reader for it, which drops bad rows."""
