"""Dates and numbers in any usual spelling give their values, or an error that names the option."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

import mrfast
from mrfast import InputError, col, read_csv
from mrfast.frames.formats.cells import Spelling, checked_date_format, strings
from mrfast.frames.formats.csv.spellings import Candidates, ColumnGuess
from mrfast.frames.formats.respelling import iso_dates, standard_numbers
from tests.support import jumble

pytestmark = pytest.mark.usefixtures("inline_engine")


@pytest.fixture
def column(saved):
    """Saves cells as the column `v`, and reads it."""

    def read(cells, delimiter=",", **options):
        path = saved(f"k{delimiter}v\n" + "".join(f'k{delimiter}"{cell}"\n' for cell in cells))
        return read_csv(path, **options).to_arrow()["v"].to_pylist()

    return read


def moments(draw, count):
    return [
        datetime(1970, 1, 1) + timedelta(seconds=draw.randrange(3 * 10**9)) for _ in range(count)
    ]


@pytest.mark.parametrize(
    "time", ["", " %H:%M", "T%H:%M:%S", ", %-I:%M:%S %p", " %T.%f", ":%T +0100"]
)
@pytest.mark.parametrize(
    "day",
    [
        *("%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y-%-m-%-d", "%-d %b %Y"),
        *("%d-%^b-%Y", "%d/%b/%Y", "%B %-d, %Y", "%a, %d %b %Y", "%A, %B %d, %Y"),
    ],
)
def test_dates_are_found_without_an_option(column, day, time):
    times = [t.replace(second=t.second * (time != " %H:%M")) for t in moments(random.Random(0), 50)]
    expected = times if time else [t.date() for t in times]
    if "+" in time:
        expected = [t.replace(tzinfo=timezone(timedelta(hours=1))) for t in times]
    assert column([*(t.strftime(day + time) for t in times), "NA"]) == [*expected, None]


@pytest.mark.parametrize(
    "format", ["%Y%m%d", "%y%j", "%j/%Y", "%D %r", "%c", "%d %B %Y %H%M", "%d%b%Y:%T", "%F %%%I%p"]
)
def test_a_given_format_reads_what_python_reads(format):
    draw, expanded = random.Random(0), checked_date_format(format)
    texts = [t.strftime(format) for t in moments(draw, 300)]
    for text in texts[:]:
        at = draw.randrange(len(text))
        texts.append(text[:at] + jumble(draw, "0139/ :aM", 2) + text[at + 1 :])
    written = iso_dates(strings(texts), expanded.encode()).to_pylist()
    for index, (text, iso) in enumerate(zip(texts, written, strict=True)):
        try:
            found = None if text == iso else datetime.fromisoformat(iso)
        except ValueError:  # such as the hour 31, which pyarrow refuses too
            found = None
        assert found or index >= 300
        if found and not (index >= 300 and "%b" in expanded):  # Python is stricter with names.
            assert found == datetime.strptime(text, format if "%B" in format else expanded)


@pytest.mark.parametrize(
    ("decimal", "thousands"), [(".", ","), (".", "'"), (",", "."), (",", " "), (",", "\u202f")]
)
@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        *(("{}", "-{}"), ("{}", "\u2212{}"), ("{}", "({})"), ("{}", "{}-"), ("${}", "-${}")),
        *(("£{}", "£-{}"), ("${}", "(${})"), ("$ {}", "$ ({})"), ("{}\u00a0€", "-{}\u00a0€")),
    ],
)
def test_numbers_are_found_without_an_option(column, decimal, thousands, positive, negative):
    draw, marks = random.Random(0), str.maketrans(",.", thousands + decimal)
    values = [round(draw.uniform(-1, 1) * 10 ** draw.randrange(12), 2) for _ in range(200)]
    cells = [
        (negative if v < 0 else positive).format(f"{abs(v):,}".translate(marks)) for v in values
    ]
    assert column(cells) == values


def test_a_number_keeps_its_digits_or_is_left_alone():
    draw = random.Random(0)
    texts = [
        jumble(draw, ["1", "0", "234", ",", ".", "-", "$", "(", ")", " "], 5) for _ in range(9999)
    ]
    written = standard_numbers(strings(texts), ".", (",",), ("$",), True)[0].to_pylist()
    changed = [(text, plain) for text, plain in zip(texts, written, strict=True) if text != plain]
    assert len(changed) > 300
    for text, plain in changed:
        bare = text.strip("-$() ")
        assert Decimal(plain) == Decimal(bare.replace(",", "")) * (-1 if {*"-("} & {*text} else 1)
        assert "," not in bare or bare.split(".")[0] == f"{abs(int(Decimal(plain))):,}"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234,567", "12"], [1234567, 12]),
        (["$45,000", "$900"], [45000, 900]),
        (["\uff11\uff12\uff0e\uff15", "1"], [12.5, 1.0]),
        (["1.234", "12.000"], [1.234, 12.0]),
        (["31/01/2024", "1/2/2024 9:30"], [datetime(2024, 1, 31), datetime(2024, 2, 1, 9, 30)]),
        (["2024-02-01", "31 Sept 2024"], None),
        (["2024-02-01", "30 Sept 2024"], [date(2024, 2, 1), date(2024, 9, 30)]),
        (["2024-01-31 14:05:09 UTC"], [datetime(2024, 1, 31, 14, 5, 9, 0, UTC)]),
        *((cells.split(), None) for cells in ("$5 €6", "5kg 6g", "$007", "007,123 1,234.5")),
        *((cells.split(), None) for cells in ("1.2.3 1.10.11", "2024.1.2 2023.10.1", "10.0.0.1")),
        *((cells.split(), None) for cells in ("31/01/2024 01/31/2024", "1,2 1,2,3", "1,5 1.5")),
        *((cells.split(), None) for cells in ("555-1234", "1-2 3-4", "1/2", "3XL", "#REF! x")),
        (["$12,345,678,901,234,567.5"], None),
    ],
    ids=str,
)
def test_a_value_is_read_only_if_it_has_one_meaning(column, cells, values):
    # A zone's repr depends on the library that pyarrow uses for it.
    def shown(found):
        return [(type(value), str(value)) for value in found]

    assert shown(column(cells)) == shown(values or cells)


AMBIGUOUS = ["01/02/2024", "1/31/24", "1,234", "1,5", "1.234.567", "123 456 789", "12%", "(3)"]
AMBIGUOUS += ["13.1.4001", "22.04.01", "192.168.100.200", "#DIV/0!"]


@pytest.mark.parametrize("cell", AMBIGUOUS)
def test_an_ambiguous_value_is_refused_or_kept_as_text(column, small_sample, cell):
    for cells in ([cell], [""] * 999 + [cell]):
        with pytest.raises(
            InputError, match=f"line {len(cells) + 1}: column 'v' holds .* as text$"
        ):
            column(cells)
        assert column(cells, schema={"v": "string"})[-1] == cell
        assert column(cells, detect_formats=False)[-1] == cell


def test_a_job_that_does_not_read_an_ambiguous_column_runs(saved):
    table = read_csv(saved("n,day\n1,01/02/2024\n"))
    assert table.select("n").to_arrow().to_pylist() == [{"n": 1}]
    with pytest.raises(InputError, match="date_format="):
        table.rows().collect()


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ("01/02/2024", "31/01/2024", date(2024, 2, 1)),
        ("01/02/2024", "01/31/2024", date(2024, 1, 2)),
        ("31/01/2024", "01/31/2024", "31/01/2024"),
        ("1,234", "1,5", 1.234),
        ("1,234", "0.5", 1234.0),
        ("1.234", "0,5", 1234.0),
        ("1.234", "0.5", 1.234),
        ("5", "$1,234.50", 5.0),
        ("$5", "€5", "$5"),
        ("12%", "high", "12%"),
    ],
)
def test_a_late_value_settles_the_spelling(column, small_sample, tiny_engine, early, late, first):
    cells = [early] * 999 + [late]
    found = column(cells, ";")
    assert repr(found[0]) == repr(first)
    assert found == column(cells, ";", infer_all=True) == column(cells[::-1], ";")[::-1]


def test_sorted_dates_are_settled_without_a_second_run(column, small_sample):
    days = [date(2024, 1, 1) + timedelta(row // 500) for row in range(30_000)]
    assert column([f"{day:%m/%d/%Y}" for day in days]) == days
    assert len(mrfast.last_report().stages) == 1


def test_the_reading_does_not_depend_on_how_the_cells_are_cut():
    cells = ["1", "1.5", "1.234", "1,234", "1,5", "$5", "(5)", "1 234", "nan", "#REF!", "1" * 17]
    cells += ["5%", "2024-01-02", "2024-01-02 10:00", "01.02.2024", "13.02.24", "true", "20240102"]
    draw = random.Random(0)
    for _ in range(500):
        given = draw.choice([{}, {}, {"thousands": (" ",)}, {"date_format": "%Y%m%d"}])
        candidates, start = Candidates(Spelling(**given), False, True), draw.randrange(len(cells))
        chosen = draw.choices(cells[start : start + 5], k=3)
        whole, merged = ColumnGuess(candidates), ColumnGuess(candidates)
        whole.see(strings(chosen))
        for cell in reversed(chosen):
            (part := ColumnGuess(candidates)).see(strings([cell]))
            merged.merge(part)
        for hints in ((False, False), (True, True)):
            assert whole.reading("v", *hints) == merged.reading("v", *hints), chosen


@pytest.mark.parametrize(
    ("last", "kind"),
    [("2024-01-01", pa.timestamp("ns")), ("9999-12-31", pa.string()), ("31/12/9999", pa.string())],
)
def test_nanoseconds_are_chosen_only_if_they_hold_every_year(last, kind):
    guess = ColumnGuess(Candidates(Spelling(), False, True))
    guess.see(strings(["2024-01-01"] * 99 + [last]))
    guess.see(strings(["2024-01-01 10:00:00.123456789"]))
    assert guess.reading("v", False, False).kind == kind


def test_a_date_format_gives_its_order_to_other_columns(saved):
    path = saved("a,b,c\n01/02/2024,01.02.2024 10:00,1/31/2024\n")
    assert read_csv(path, date_format="%d/%m/%Y").to_arrow().to_pylist() == [
        {"a": date(2024, 2, 1), "b": datetime(2024, 2, 1, 10), "c": date(2024, 1, 31)}
    ]


def test_amounts_in_several_units_stay_text(column, small_sample):
    assert column(["5 kg"] * 999 + ["300 g"], units=["kg", "g"])[0] == "5 kg"
    assert column(["5"] * 999 + ["300 g"], units=["kg", "g"])[-1] == 300


def test_a_given_type_names_the_options_that_it_needs(column):
    money = {"schema": {"v": pa.decimal128(8, 2)}}
    with pytest.raises(InputError, match=r"line 2: .* pass thousands=',' with units=\['\$'\] to"):
        column(["$1,234.50"], **money)
    assert column(["$1,234.50"], thousands=",", units="$", **money) == [Decimal("1234.50")]
    with pytest.raises(InputError, match="pass date_format='%d/%m/%Y' to read it as date32"):
        column(["31/01/2024"], schema={"v": "date32"})


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT substr(day, 7, 4) FROM t", "2024"),
        ("SELECT substr(day, 7, 4) FROM t GROUP BY day", "2024"),
        ("SELECT d LIKE '%/2024' FROM (SELECT day AS d FROM t)", True),
        ("WITH w(d) AS (SELECT day FROM t) SELECT substr(d, 1, 2) FROM w", "31"),
        ("SELECT split(day, '/')[0] FROM (SELECT * FROM t LIMIT 1)", "31"),
        ("SELECT CAST(substr(paid, 2) AS DOUBLE) FROM t", 12.5),
    ],
)
def test_sql_does_not_take_a_converted_column_for_its_text(saved, query, expected):
    path = saved("Day,paid\n31/01/2024,$12.50\n")
    with pytest.raises(mrfast.SqlError, match=r"text is needed, but .* pass schema="):
        mrfast.sql(query, t=path)
    as_text = mrfast.sql(query, t=read_csv(path, detect_formats=False))
    assert as_text.to_arrow()[0].to_pylist() == [expected]
    printed = mrfast.sql("SELECT CAST(day AS STRING) || year(day) FROM t", t=path)
    assert printed.to_arrow()[0].to_pylist() == ["2024-01-312024"]


def test_the_report_and_type_errors_say_which_spelling_was_found(saved):
    table, remark = read_csv(saved("n,day\n1,31/01/2024\n")), "'day' is read as date32.*%d/%m/%Y"
    with pytest.raises(TypeError, match=remark):
        table.select(x=col("day").replace_substring("/", "-"))
    table.to_arrow()
    assert "as if by date_format='%d/%m/%Y'" in mrfast.last_report().notes[0]
