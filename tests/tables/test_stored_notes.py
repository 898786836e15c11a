"""Users keep their outputs, so what _SUCCESS holds today must be read by every later version."""

from datetime import date

import pytest

import mrfast

pytestmark = pytest.mark.usefixtures("inline_engine")

SUCCESS = (
    '{"mrfast": [[{"version": 1, "format": "csv", "schema": "'
    "/////+AAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAA"
    "AACAAIAAAABAAIAAAABAAAAAMAAACAAAAAOAAAAAQAAACc////AAABCBAAAAAcAAAABAAAAAAAAAADAAAAZGF5AA"
    "AABgAIAAYABgAAAAAAAADM////AAABAhAAAAAcAAAABAAAAAAAAAADAAAAcXR5AAgADAAIAAcACAAAAAAAAAEQAA"
    "AAEAAUAAgABgAHAAwAAAAQABAAAAAAAAEFEAAAABwAAAAEAAAAAAAAAAQAAABzaG9wAAAAAAQABAAEAAAAAAAAAA"
    '==", "partition_by": ["shop"], "options": {"delimiter": ",", "header": true}}, ["shop=00'
    '7"]]]}'
)
PART = "qty,day\n2,2024-01-02\n"


def read(tmp_path, success):
    (tmp_path / "shop=007").mkdir()
    (tmp_path / "shop=007" / "part-00000.csv").write_text(PART)
    (tmp_path / "_SUCCESS").write_text(success)
    return mrfast.read_csv(tmp_path).to_arrow()


@pytest.mark.parametrize("more", ["", '"unknown": 0, '])
def test_an_output_of_the_first_release_reads_back(tmp_path, more):
    table = read(tmp_path, SUCCESS.replace('"format"', more + '"format"'))
    assert list(map(str, table.schema.types)) == ["string", "int16", "date32[day]"]
    assert table.to_pylist() == [{"shop": "007", "qty": 2, "day": date(2024, 1, 2)}]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"version": 1', '"version": 3', "later mrfast"),
        ("]]]}", "", "damaged"),
        ("/////+", "AAAA", "damaged"),
        ('"header"', '"heading"', "damaged"),
        ('["shop=007"]', "7", "damaged"),
    ],
)
def test_a_note_that_cannot_be_followed_is_an_error(tmp_path, old, new, problem):
    with pytest.raises(mrfast.InputError, match=f"_SUCCESS .*{problem}"):
        read(tmp_path, SUCCESS.replace(old, new))


def test_partitions_are_not_replaced_beside_a_damaged_note(saved, tmp_path, inline_engine):
    out, nightly = tmp_path / "history", {"partition_by": "day", "overwrite": "partitions"}
    mrfast.read_csv(saved("day,qty\nmon,1\ntue,2\n")).write_csv(out, **nightly)
    (success := out / "_SUCCESS").write_bytes(success.read_bytes()[:-3])
    tonight = mrfast.read_csv(saved("day,qty\ntue,3\n"))
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(mrfast.OutputError, match=r"_SUCCESS is damaged.* empty it .*'day=mon'"):
        tonight.write_csv(out, **nightly)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    success.write_bytes(b"")
    tonight.write_csv(out, **nightly)
    assert mrfast.read_csv(out).to_arrow()["qty"].to_pylist() == [1, 3]
