"""Following the advice in an error gives the file's rows. The options are taken from its text."""

import ast
import re
from datetime import date

import pytest

from mrfast import InputError, read_csv

pytestmark = pytest.mark.usefixtures("inline_engine")

OPTION = re.compile(r"(\w+)=('[^']*'|\[.*?]|{.*?}|\d+|True|False|None)")


def follow_first_advice(path):
    """The rows after the first remedy of each error is applied, and the options that it took."""
    options = {}
    for _ in range(5):
        try:
            table = read_csv(path, **options).to_arrow()
            return [tuple(row.values()) for row in table.to_pylist()], set(options)
        except InputError as error:
            remedy = str(error).partition("pass ")[2].partition("; ")[0]
            more = {name: ast.literal_eval(value) for name, value in OPTION.findall(remedy)}
            assert options | more != options, f"there is nothing new to try: {error}"
            options |= more
    pytest.fail(f"the advice goes round in a circle: {options}")


TWO = [(1, 2), (3, 4)]
FEBRUARY = [(date(2024, 2, 1), "x"), (date(2024, 2, 2), "y")]


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a1,7.4,225\na2,7.5,200\n", "header", [("a1", 7.4, 225), ("a2", 7.5, 200)]),
        ("01/02/2024,x\n02/02/2024,y\n", "header date_format", FEBRUARY),
        ("2024-02-01,5\n2024-02-02,6\n", "header", [(date(2024, 2, 1), 5), (date(2024, 2, 2), 6)]),
        ("a\tb\nx\t1\t\t\ny\t2\t\t\n", "", [("x", 1), ("y", 2)]),
        (".5,5\n.25,6\n", "header", [(0.5, 5), (0.25, 6)]),
        ("1,true\n2,false\n", "header", [(1, True), (2, False)]),
        ("ann,true\nbob,false\n", "header", [("ann", True), ("bob", False)]),
        ("ann,1990,2020\nbob,1985,2021\n", "header", [("ann", 1990, 2020), ("bob", 1985, 2021)]),
        ("ann,\nbob,5\n", "header", [("ann", None), ("bob", 5)]),
        ("ann,NA\nbob,5\n", "header", [("ann", None), ("bob", 5)]),
        ("ann,a@b.org\nbob,c@d.org\n", "header", [("ann", "a@b.org"), ("bob", "c@d.org")]),
        ("a,x\nb,y\nc,x\nd,y\n", "header", [("a", "x"), ("b", "y"), ("c", "x"), ("d", "y")]),
        ("a,x,y\nb,x,y\n", "header", [("a", "x", "y"), ("b", "x", "y")]),
        ("```csv\na,b\n1,2\n3,4\n```\n", "skip_rows comment", TWO),
        ("a,b\n,$\n1,2\n3,4\n", "skip_rows_after_header", TWO),
        ("a,b\n\n[°C],km/h\r\n1,2\n3,4\n", "skip_rows_after_header", TWO),
        ("a,b\n1,2\n3,4\nTotal,6\n", "skip_totals", TWO),
        ('a;b\r\n1;2\r\n3;4\r\n;\r\n"Grand Total";"6,0"\r\n;\r\n', "skip_totals", TWO),
        ("SKU-1,red\nSKU-22,blue\n", "header", [("SKU-1", "red"), ("SKU-22", "blue")]),
        ("1 Feb 2024,x\n2 Feb 2024,y\n", "header", FEBRUARY),
        ("ann\x01x\nbob\x01y\n", "header", [("ann", "x"), ("bob", "y")]),
        ("Report\n1,2\n3,4\n", "skip_rows header", TWO),
        ("Report, May, 2024\na,b\n1,2\n3,4\n", "skip_rows", TWO),
        ("Report,\nMay,\na,b\n1,2\n3,4\n", "skip_rows", TWO),
        ("# note\na,b\n1,2\n# more\n3,4\n", "comment", TWO),
        ("# note, with a comma\na,b\n1,2\n3,4\n", "comment", TWO),
        ("# note\n" * 300 + "a;b\n1;2\n3;4\n", "comment", TWO),
        ("a,b\n1,2\n3,4\n# end\n", "comment", TWO),
        ("# note\n1,2\n3,4\n", "comment header", TWO),
        ("# graph\n# From\tTo\n1\t2\n3\t4\n", "skip_rows header", TWO),
        ("# note\nhue,n\n#f00,1\nred,2\n", "skip_rows", [("#f00", 1), ("red", 2)]),
        ("a,b,c\n1,2\n3,4\n", "pad_rows", [(1, 2, None), (3, 4, None)]),
        ("a,b,c\nx,y\nz,w\n", "pad_rows", [("x", "y", None), ("z", "w", None)]),
        ("a,b,c\n1\n3,4,5\n", "pad_rows", [(1, None, None), (3, 4, 5)]),
        ('1,"say \\"hi\\" now"\n', "escape header", [(1, 'say "hi" now')]),
        ('1\t"say \\"hi\\""\n', "escape header", [(1, 'say "hi"')]),
        ('a,b\nC:\\d,"\\\\, \\""\n', "escape", [("C:\\d", '\\, "')]),
        ('a,b\n1,"x\\",y"\n', "escape", [(1, 'x",y')]),
        ('a\tb\n1\t"Weird Al" Y\n', "quote", [(1, '"Weird Al" Y')]),
        ("a,b\n1/2/24,x\n2/2/24,y\n", "date_format", FEBRUARY),
        ("a,b\n01.02.24,x\n02.02.24,y\n", "date_format", FEBRUARY),
        ("a,b\n01-Feb-24,x\n02-Feb-24,y\n", "date_format", FEBRUARY),
        ("a,b\n2024.02.01,x\n2024.02.02,y\n", "date_format", FEBRUARY),
        ("a\tb\n1\t2,5\n", "decimal", [(1, 2.5)]),
        ('a,b\n1,"2,000"\n', "thousands", [(1, 2000)]),
        ("a;b\n1;2.000\n", "decimal thousands", [(1, 2000)]),
        ("a|b\n1.000,5|2.000\n", "decimal thousands", [(1000.5, 2000)]),
        ("a,b\n1,2.000.000\n", "decimal thousands", [(1, 2_000_000)]),
        ("a,b\n1,2 000\n", "thousands", [(1, 2000)]),
        ("a,b\n1%,2 kg\n3%,4kg\n", "units", TWO),
        ("a;b\n1;2,5 %\n", "decimal units", [(1, 2.5)]),
        ("a,b\n1,(2)\n3,4-\n", "schema", [(1, -2), (3, -4)]),
        ("a;b\n1;2,5-\n", "schema decimal", [(1, -2.5)]),
        ("a,b\n1,#DIV/0!\n3,4\n", "null_values", [(1, None), (3, 4)]),
        ("a,b\n#REF!,#DIV/0!\n3,4\n", "null_values", [(None, None), (3, 4)]),
        ("a,b\n1,2\na,b\n3,4\n", "skip_bad_rows", TWO),
    ],
    ids=lambda value: repr(value[:40]) if isinstance(value, str) else "",
)
def test_the_advice_gives_the_rows(saved, text, options, rows):
    assert follow_first_advice(saved(text)) == (rows, set(options.split()))


@pytest.mark.parametrize(
    ("text", "harmful"),
    [
        ("a,b\n1,2\n3,4,5\n6,7,8\n9,1,2\n", "skip_rows"),
        ("a,b,c\n1,2\n3,4\n", "skip_rows|skip_bad_rows"),
        ('"a","b"\n"1","x"\n"2","cut sho', "quote="),
        ('a,b\n"1, 2",x\n3,"say "hi" now"\n', "quote="),
        ('a,b\n1,"say \\"hi\\""\n', "quote="),
        ("#a,b\nx,y\n# note\n", "comment="),
    ],
)
def test_advice_that_would_misread_the_file_is_not_given(saved, text, harmful):
    with pytest.raises(InputError) as raised:
        read_csv(saved(text)).to_arrow()
    assert not re.search(harmful, str(raised.value))


@pytest.mark.parametrize(
    "cells",
    [
        ("DE", "FR", "IT"),
        ("JFK", "LHR", "CDG"),
        ("a3f9c2e1", "77b0d1aa", "0c4e9f3b"),
        ("/var/a", "/var/b", "C:\\c"),
        ("cat.png", "dog.jpg", "www.owl.org"),
        ("+49 30 1234", "+1 212 555 0100", "+47 22 33 44"),
        ("12 High Street", "7 Mill Lane", "The Lodge", "1b Park Road"),
        ("SW1A 1AA", "M1 1AE", "B33 8TH"),
        ("Say your name and wait to be called.", "It is a long way to the sea"),
    ],
    ids=lambda cells: cells[0],
)
def test_a_first_row_of_text_like_the_others_is_not_lost(saved, cells):
    rows = list(zip(cells, ["ann", "bob", "cy", "di"], strict=False))
    text = "".join(f"{cell},{name}\n" for cell, name in rows)
    assert follow_first_advice(saved(text)) == (rows, {"header"})
    for header in ("what,who\n", "ID,Who\n", "IOC,Name\n"):
        assert follow_first_advice(saved(header + text)) == (rows, set())


def test_files_whose_first_rows_differ_may_have_no_header(saved):
    saved("ann,london\n", "in/1.csv")
    folder = saved("bob,paris\n", "in/2.csv").parent
    assert follow_first_advice(folder) == ([("ann", "london"), ("bob", "paris")], {"header"})


def test_rows_that_are_too_long_are_read_with_more_names(saved):
    path = saved("a,b\n1,2\n3,4,5\n")
    with pytest.raises(InputError, match="pad_rows=True, header=True and names="):
        read_csv(path).to_arrow()
    table = read_csv(path, pad_rows=True, header=True, names=["a", "b", "c"]).to_arrow()
    assert table.to_pydict() == {"a": [1, 3], "b": [2, 4], "c": [None, 5]}
