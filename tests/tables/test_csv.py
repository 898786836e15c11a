"""CSV as people save it gives the clean file's rows, or an error that names cause and option."""

import gzip
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

import mrfast
from mrfast import InputError, read_csv

pytestmark = pytest.mark.usefixtures("inline_engine")

CLEAN = "id,name,price\n1,Zoë,1.5\n2,Al,\n"
ROWS = [{"id": 1, "name": "Zoë", "price": 1.5}, {"id": 2, "name": "Al", "price": None}]


def rows(path, **options):
    return read_csv(path, **options).to_arrow().to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",\n", "\n,,\n", "\n \n")),
        "\n" * 500 + CLEAN,
        "id,name,price\n1,Zoë,1.5,\n2,Al,,\n",
        "id\tname\tprice\n1\tZoë\t1.5\t\t\n2\tAl\t\t\t\n",
        "id,name,price,,\n1,Zoë,1.5\n2,Al,\n",
        CLEAN.replace(",", "\x01"),
        "id;name;price\n1;Zoë;1,5\n2;Al;\n",
        '"id","name","price"\n"1","Zoë","1.5"\n"2","Al",""\n',
        " id ,name,price\n 1,Zoë,1.5 \n2,Al,NA\n",
    ],
    ids=repr,
)
def test_the_same_table_saved_another_way(saved, text):
    assert rows(saved(text)) == ROWS


def test_extensions_in_upper_case_and_compression(saved):
    assert rows(saved(gzip.compress(CLEAN.encode()), "TABLE.CSV.GZ")) == ROWS


@pytest.mark.parametrize(
    ("content", "complaint", "remedy"),
    [
        ("Report\n\n" + CLEAN, "line 1: .*title.*skip_rows=2", {"skip_rows": 2}),
        ("Report,,\n,,\n" + CLEAN, "line 1: .*title.*skip_rows=2", {"skip_rows": 2}),
        ("Sales, 2024\n" + CLEAN.replace(",", ";"), "skip_rows=1", {"skip_rows": 1}),
        (CLEAN + "Total\n", "line 4: it has 1 cell .*skip_bad_rows", {"skip_bad_rows": True}),
        (CLEAN.encode("latin-1"), "line 2: .*encoding=", {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding=", None),
        ("id|name|price\n1|Zoë|1,5\n2|Al|\n", "'1,5'; pass decimal=','", {"decimal": ","}),
        (CLEAN + CLEAN, "line 4: it repeats its header", None),
        ("1,2\n3,4\n", "header=", None),
        ("a,b;c\n1,2;3\n", "',' or ';'.*delimiter=", None),
        (CLEAN + '3,"open,2\n4,x,1\n', "line 4: a quote is never closed.*quote=None", None),
        (CLEAN + '3,"a\\"b",2\n', "line 4: text follows a closing quote.*escape=", None),
        ('"a,b\n1,2\n', "line 1: .*quote=None", None),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_error_names_the_cause_and_the_option(saved, content, complaint, remedy):
    path = saved(content)
    with pytest.raises(InputError, match=f"table.csv.*{complaint}") as raised:
        rows(path)
    assert "\n" not in str(raised.value)
    assert remedy is None or rows(path, **remedy) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "8"], None),
        (["12345678901234567890", "1"], None),
        (["9007199254740993", "0.5"], None),
        (["+4930123", "5"], None),
        (["0x1F", "5"], None),
        (["00.5", "1.5"], None),
        (["NA", "null"], None),
        (["NA", "Namibia"], None),
        (["01/02/2024", "33/04/2024"], None),
        (["1e999", "2"], None),
        (["-9223372036854775808", "0"], [-(2**63), 0]),
        (["1", "NULL"], [1, None]),
        (["1", "0.5", "1e3", "-inf"], [1.0, 0.5, 1000.0, float("-inf")]),
        (["true", "FALSE"], [True, False]),
        (["2024-02-29", ""], [date(2024, 2, 29), None]),
        (["2024-02-29", "2024-03-01T10:00"], [datetime(2024, 2, 29), datetime(2024, 3, 1, 10)]),
        (["2024-03-01 10:00:00+01:00"], [datetime(2024, 3, 1, 9, tzinfo=UTC)]),
    ],
    ids=str,
)
def test_a_type_is_chosen_only_if_it_changes_no_value(saved, cells, values):
    path = saved("k,v\n" + "".join(f"k,{cell}\n" for cell in cells))
    found, expected = [row["v"] for row in rows(path)], values or cells
    assert found == expected and list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("early", "late"),
    [
        *(
            ("1", late)
            for late in ("007", "-01", "+7", "0x7", '"007"', " 07", "1.5", "x", "9" * 20)
        ),
        *(("1.5", late) for late in ("007", "9007199254740993", "-12345678901234567890", "x")),
        ("true", "1"),
        ("2024-01-01", "2024-01-01 10:00"),
        ("2024-01-01 10:00", "2024-01-01 10:00Z"),
    ],
)
def test_a_type_that_changes_late_is_widened(saved, small_sample, tiny_engine, early, late):
    path = saved("k,v\n\n" + f'"a\nb",{early}\n' * 700 + f",\nk,{late}\n")
    table = read_csv(path).to_arrow()
    at_once = read_csv(saved(f"k,v\nk,{early}\nk,{late}\n", "both.csv")).to_arrow()
    assert table.equals(read_csv(path, infer_all=True).to_arrow())
    assert len(table) == 701 and table["v"][-2:].equals(at_once["v"])


def test_a_type_that_was_given_is_not_widened(saved, tiny_engine):
    path = saved("k,v\n\n" + '"a\nb",1\n' * 700 + ",\nk,x\n")
    with pytest.raises(InputError, match=r"table.csv, line 1404: column 'v' holds 'x'.*schema="):
        rows(path, schema={"v": "int64"})


@pytest.mark.parametrize("blank", ["", "NA", '""'])
def test_a_column_that_starts_empty_gets_the_type_of_its_values(saved, small_sample, blank):
    start = "k,v\n" + f"k,{blank}\n" * 900
    assert [row["v"] for row in rows(saved(start + "k,9\nk,10\n"))[-3:]] == [None, 9, 10]
    assert rows(saved(start + "k,007\n"))[-1] == {"k": "k", "v": "007"}
    assert rows(saved(start.replace(",", ";") + "k;1,5\n"))[-1] == {"k": "k", "v": 1.5}
    with pytest.raises(InputError, match="decimal=','"):
        rows(saved(start + 'k,"1,5"\n'))


def test_a_late_value_in_a_column_without_a_name(saved, small_sample):
    start = "a,,b\n" + "1,,2\n" * 900
    assert read_csv(saved(start)).to_arrow().column_names == ["a", "b"]
    assert list(rows(saved(start + "1,3,2\n"))[-1].items()) == [("a", 1), ("column_2", 3), ("b", 2)]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,q,", ["id", "q", "column_3"]),
        ("a,a,a", ["a", "a_2", "a_3"]),
        ("a,a,a_2", ["a", "a_3", "a_2"]),
        ("column_2,,b", ["column_2", "column_2_2", "b"]),
        ("#id,q,r", ["#id", "q", "r"]),
    ],
)
def test_names_are_made_for_blank_and_repeated_cells(saved, header, names):
    assert rows(saved(f"{header}\n1,a,b")) == [dict(zip(names, [1, "a", "b"], strict=True))]


@pytest.mark.parametrize(
    "text",
    [
        "land,2019,2020\nDE,5,6\n",
        "land,2024-01-01,2024-01-02\nDE,5,6\n",
        "id,400.5,401.0\n1,0.5,0.25\n",
        ",0,1\n0,1.5,2.5\n",
        "land,0-14,15-64\nDE,5,6\n",
    ],
)
def test_a_header_may_have_numbers_and_dates(saved, text):
    assert read_csv(saved(text)).to_arrow().column_names[1:] == text.split()[0].split(",")[1:]


def test_hive_text_has_no_header(saved):
    assert rows(saved("1\x01a,b\n2\x01c,d\n")) == [
        {"column_1": 1, "column_2": "a,b"},
        {"column_1": 2, "column_2": "c,d"},
    ]


@pytest.mark.parametrize("text", ["c\n1\n\n3\n", 'c\n1.0\n""\n3.0\n', "c\r\n1\r\n\r\n3"])
def test_a_blank_row_of_one_column_is_a_null(saved, text):
    assert [row["c"] for row in rows(saved(text))] == [1, None, 3]
    assert read_csv(saved(text), skip_blank_rows=True).count() == 2
    assert mrfast.last_report().counters["read_csv"] == {"blank rows skipped": 1}


def test_a_header_that_is_repeated_late_among_text(saved, small_sample, tiny_engine):
    path = saved("a,b\n" + "x,y\n" * 900 + "\ufeffa,b\nx,y\n")
    with pytest.raises(InputError, match="line 902: it repeats its header"):
        read_csv(path).select("a").count()
    assert read_csv(path, header=True).count() == 902


def test_files_are_joined_by_column_name_in_a_type_that_holds_all(saved, tmp_path):
    saved("a,b,c\n1,2,\n", "in/1.csv")
    saved("c;b;a\nx;2.5;y\n", "in/2.csv")
    saved("", "in/3.csv")
    saved("a,b,c\n", "in/4.csv")
    assert rows(tmp_path / "in") == [
        {"a": "1", "b": 2.0, "c": None},
        {"a": "y", "b": 2.5, "c": "x"},
    ]


def test_files_with_other_columns_need_columns(saved, tmp_path, small_sample):
    for name, text in (("1", "a,b\n1,2\n"), ("2", "a,c\n3,4\n"), ("3", "a,b\n5,6\n")):
        saved(text, f"in/{name}.csv")
    with pytest.raises(InputError, match=r"2.csv.*'[bc]'.*columns="):
        rows(tmp_path / "in")
    with pytest.raises(InputError, match=r"2.csv.*'b'.*columns="):
        rows(tmp_path / "in", infer_all=True)
    assert [row["b"] for row in rows(tmp_path / "in", columns=["b"])] == [2, None, 6]


def test_options(saved):
    assert rows(saved("1,2\n"), header=False) == [{"column_1": 1, "column_2": 2}]
    assert rows(saved("1,2\n"), names=["a", "b"]) == [{"a": 1, "b": 2}]
    whole = pa.schema({"a": pa.int8(), "b": pa.decimal128(3, 1)})
    assert read_csv(saved("007,+2.5\n"), header=False, schema=whole).to_arrow().schema == whole
    assert rows(saved('a\tb\n"x\t5"\n'), quote=None) == [{"a": '"x', "b": '5"'}]
    assert rows(saved("a,b\n-,-\n1,x\n"), null_values="-")[0] == {"a": None, "b": None}
    assert rows(saved("a;b\n1.234,5;1.23\n"), decimal=",", thousands=".") == [
        {"a": 1234.5, "b": "1.23"}
    ]
    assert rows(saved(",a\n0,x\n")) == [{"column_1": 0, "a": "x"}]
    with pytest.raises(ValueError, match="no column is called 'typo'"):
        read_csv(saved(CLEAN), schema={"typo": "string"})
    with pytest.raises(InputError, match="line 2: column 'name' holds 'Zoë', which is not int64"):
        rows(saved(CLEAN), schema={"name": "int64"})


def test_dates_in_another_format(saved):
    path = saved("a,no_such_day,short\n1/2/2024,31/02/2024,01/02/24\n31/12/2024,,\n,,x\n")
    assert rows(path, date_format="%d/%m/%Y")[:2] == [
        {"a": date(2024, 2, 1), "no_such_day": "31/02/2024", "short": "01/02/24"},
        {"a": date(2024, 12, 31), "no_such_day": None, "short": None},
    ]
    assert rows(saved("t\n2024-03-01 09:05\n"), date_format="%Y-%d-%m %H:%M") == [
        {"t": datetime(2024, 1, 3, 9, 5)}
    ]


@pytest.mark.parametrize(
    ("format", "text", "value"),
    [
        ("%Y%m%d", "20240131", date(2024, 1, 31)),
        ("%Y%m%d", "20240231", 20240231),
        ("%Y%m%d", "2024131", 2024131),
        ("%Y%m%d%H%M%S%f", "20240131100001250", datetime(2024, 1, 31, 10, 0, 1, 250000)),
        ("%d.%m.%Y %H:%M:%S.%f", "31.01.2024 10:00:01.25", datetime(2024, 1, 31, 10, 0, 1, 250000)),
        ("%d/%b/%Y:%T %z", "31/Jan/2024:10:00:01 -0700", datetime(2024, 1, 31, 17, 0, 1, 0, UTC)),
        ("%d/%m/%Y %R%z", "31/01/2024 10:00+05:30", datetime(2024, 1, 31, 4, 30, 0, 0, UTC)),
        ("%d %b %Y %T %Z", "31 Jan 2024 10:00:01 GMT", datetime(2024, 1, 31, 10, 0, 1, 0, UTC)),
        ("%d %b %Y %T %Z", "31 Jan 2024 10:00:01 CET", "31 Jan 2024 10:00:01 CET"),
        ("%m/%d/%Y %I:%M %p", "1/31/2024 1:05 PM", datetime(2024, 1, 31, 13, 5)),
    ],
)
def test_date_formats(saved, format, text, value):
    assert rows(saved(f"t,n\n{text},5\n,6\n"), date_format=format) == [
        {"t": value, "n": 5},
        {"t": None, "n": 6},
    ]


@pytest.mark.parametrize("format", ["dd/MM/yyyy", "%Q", "%f%f"])
def test_a_date_format_that_cannot_apply_is_refused(saved, format):
    with pytest.raises(ValueError, match="date_format"):
        read_csv(saved(CLEAN), date_format=format)


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("9999-12-31 00:00:00.0000000", pa.timestamp("us"), datetime(9999, 12, 31)),
        ("2024-01-01 00:00:00.000Z", pa.timestamp("s", "UTC"), datetime(2024, 1, 1, tzinfo=UTC)),
        ("2024-01-01 00:00:00.0000001", pa.timestamp("us"), None),
        ("9999-12-31 00:00:00", pa.timestamp("ns"), None),
        ("2262-04-12 00:00:00", pa.timestamp("ns"), None),
        ("2262-04-11 00:00:00", pa.timestamp("ns"), datetime(2262, 4, 11)),
        ("0xFF", pa.int8(), None),
        (" 0x10", pa.int64(), None),
        ("1e50", pa.float32(), None),
        ("1e999", pa.float64(), None),
        ("1" * 45, pa.decimal128(38), None),
        ("1.25", pa.decimal128(3, 1), None),
    ],
    ids=str,
)
def test_a_given_type_holds_a_value_exactly_or_refuses_it(saved, text, kind, value):
    frame = read_csv(saved(f"k,v\nk,{text}\n"), schema={"v": kind})
    if value is not None:
        assert frame.to_arrow()["v"].to_pylist() == [value]
        return
    with pytest.raises(InputError, match="line 2: column 'v' holds"):
        frame.to_arrow()


def test_a_number_that_means_null_is_null_however_it_is_written(saved):
    path = saved('k,v\nk,"-999"\nk,-999 \nk,1\n')
    assert [row["v"] for row in rows(path, null_values=["-999"])] == [None, None, 1]


def test_skipped_rows_are_counted_and_blank_ones_can_be_kept(saved):
    path = saved('a,b\n1,2\n,\n\n3\n#,"\n4,5\n')
    assert read_csv(path, skip_bad_rows=True, comment="#").count() == 2
    counters = mrfast.last_report().counters["read_csv"]
    assert counters == {"blank rows skipped": 2, "bad rows skipped": 1, "comments skipped": 1}
    assert read_csv(path, skip_bad_rows=True, comment="#", skip_blank_rows=False).count() == 3


def test_a_misfit_among_padded_rows_and_comments_is_given_its_line(saved):
    path = saved("a,b\n1\n# note\n\n2\nx\n")
    with pytest.raises(InputError, match="line 6: column 'a' holds 'x'"):
        rows(path, pad_rows=True, comment="#", schema={"a": "int64"})


def test_files_without_rows(saved):
    assert read_csv(saved("a,b\n")).to_arrow().shape == (0, 2)
    assert read_csv(saved("")).count() == 0
