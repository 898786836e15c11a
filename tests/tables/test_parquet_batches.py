"""A batch from Parquet is bounded by what it decodes to, however small the file is."""

import gc
import random
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import col
from mrfast.context import KB, MB
from mrfast.frames.formats.parquet.batches import RowWidths
from mrfast.frames.formats.parquet.pages import PageRun, dictionary_width, list_runs, page_runs
from tests.frames.memory import run_within_budget


def late_wide(short, wide, size, kind="string"):
    """A dictionary array of empty strings and then long ones."""
    codes = pa.array([0] * short + [1] * wide, pa.int32())
    return pa.DictionaryArray.from_arrays(codes, pa.array(["", "x" * size]).cast(kind))


def in_lists(items):
    return pa.ListArray.from_arrays(pa.array(range(len(items) + 1), pa.int32()), items)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "brotli", "lz4"])
def test_the_widest_value_is_found_in_the_pages(tmp_path, codec, version):
    texts = [str(n) for n in range(2048)] + ["x" * 3000] * 1024
    options = {"compression": codec, "data_page_version": version, "data_page_size": 1}
    table = pa.table({"coded": texts, "plain": texts})
    pq.write_table(table, tmp_path / "t", use_dictionary=["coded"], **options)
    group = pq.read_metadata(tmp_path / "t").row_group(0)
    with open(tmp_path / "t", "rb") as source:
        assert dictionary_width(source, group.column(0), 1 * MB) == 3000
        assert dictionary_width(source, group.column(1), 1 * MB) == 0
        assert min(run.width for run in page_runs(source, group.column(0), 3000)) >= 3000
        runs = page_runs(source, group.column(1), 3000)
    widths = [width for length, width in runs for _ in range(length)]
    assert (max(widths[:2048]), widths[2048:]) == (8, [3004] * 1024)


def test_rows_within_a_number_of_bytes():
    draw = random.Random(0)
    for _ in range(50):
        columns = [
            [PageRun(draw.randint(1, 9), draw.randrange(50)) for _ in range(4)] for _ in "ab"
        ]
        by_row = [[w for length, w in runs for _ in range(length)] + [0] * 300 for runs in columns]
        sizes = [3 + a + b for a, b in zip(*by_row, strict=False)]
        first, nbytes = draw.randrange(30), draw.randrange(400)
        fitting = sum(total <= nbytes for total in accumulate(sizes[first:]))
        assert RowWidths(3, columns).rows_within(first, nbytes) == max(1, fitting)


@pytest.mark.parametrize("keeps_codes", [False, True])
def test_rows_keep_their_order_when_batches_are_cut(tiny_engine, tmp_path, keeps_codes):
    texts = late_wide(9000, 40, 2 * KB)
    table = pa.table({"n": range(len(texts)), "text": texts, "inner": in_lists(texts)})
    pq.write_table(table, tmp_path / "t", store_schema=keeps_codes, row_group_size=9020)
    assert mrfast.read_parquet(tmp_path / "t").to_arrow().to_pydict() == table.to_pydict()


@pytest.mark.local
def test_long_strings_in_a_dictionary_stay_within_the_budget(tmp_path):
    late = late_wide(1000, 16_000, 50_000)
    cases = {
        "late": late,
        "few rows": late_wide(1000, 7000, 100_000),
        "huge": late_wide(0, 400, 2_000_000),
        "binary": late_wide(1000, 16_000, 50_000, "binary"),
        "nested": in_lists(late),
    }
    for name, column in cases.items():
        pq.write_table(pa.table({"v": column}), tmp_path / name, store_schema=False)
    pq.write_table(pa.table({"v": late}), tmp_path / "categorical")
    counts = run_within_budget(f"""
        import pyarrow.parquet as pq

        folder, names = {str(tmp_path)!r}, {[*cases, "categorical"]}
        frames = [mrfast.read_parquet(f"{{folder}}/{{name}}") for name in names]
        frames.append(mrfast.from_arrow(pq.read_table(f"{{folder}}/categorical")))
        sizes = [f.map_batches(lambda b: {{"n": [len(b)]}}, {{"n": "int64"}}) for f in frames]
        print([sum(f.to_arrow()["n"].to_pylist()) for f in sizes])
    """)
    assert counts == [*map(len, cases.values()), len(late), len(late)]


def test_a_run_of_long_strings_outside_a_dictionary(tmp_path):
    table = pa.table({"v": late_wide(50_000, 1024, 20 * KB).dictionary_decode()})
    pq.write_table(table, tmp_path / "t", use_dictionary=False, write_batch_size=16)

    def bytes_in_batch(texts):
        return pa.repeat(texts.get_total_buffer_size(), len(texts))

    with mrfast.Engine(0, "16MB"):
        frame = mrfast.read_parquet(tmp_path / "t").select(
            n=col("v").apply(bytes_in_batch, type="int64")
        )
        assert frame.agg(n=("n", "max")).to_arrow()["n"][0].as_py() < 8 * MB


@pytest.mark.parametrize("count", [20_000, 200_000], ids=["as a dictionary", "page by page"])
def test_one_long_string_does_not_make_every_batch_short(tmp_path, count):
    texts = ["x" * (200 * KB), *(f"{n:020}" for n in range(count))]
    pq.write_table(pa.table({"v": texts}), tmp_path / "t", dictionary_pagesize_limit=100 * KB)
    with mrfast.Engine(0, "32MB"):
        frame = mrfast.read_parquet(tmp_path / "t")
        sizes = frame.select(n=col("v").apply(lambda v: pa.repeat(len(v), len(v)), type="int64"))
        assert sizes.filter(col("n") < 100).count() <= 2048


@pytest.mark.parametrize(("room", "largest", "kept"), [(0, 0, 0), (0, 20 * KB, 1), (20 * KB, 0, 2)])
def test_footers_past_the_caches_room_are_freed_without_a_garbage_collection(
    tmp_path, inline_engine, monkeypatch, room, largest, kept
):
    def footers():
        return sum(type(thing) is pq.FileMetaData for thing in gc.get_objects())

    monkeypatch.setattr("mrfast.frames.formats.parquet.reader._KEPT_FOOTER_BYTES", room)
    monkeypatch.setattr("mrfast.frames.formats.parquet.reader._LARGEST_KEPT_FOOTER", largest)
    monkeypatch.setattr("mrfast.frames.formats.parquet.reader._footers", {})
    for number in range(3):
        pq.write_table(pa.table({"n": [1, 2], "s": ["a", "b"]}), tmp_path / f"{number}.parquet")
    gc.disable()
    try:
        before = footers()
        rows = mrfast.read_parquet(tmp_path).filter(mrfast.col("n") > 1).to_arrow()
        assert (len(rows), footers()) == (3, before + kept)
    finally:
        gc.enable()


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("depth", [1, 2])
def test_the_lengths_of_lists_are_found_in_the_pages(tmp_path, version, depth):
    draw = random.Random(depth)
    lengths = [draw.choice([1, 1, 2, 3, 9]) for _ in range(3000)] + [700] * 5
    lists = [[1] * n if depth == 1 else [[1], [2] * (n - 1)][:n] for n in lengths]
    options = {"data_page_version": version, "data_page_size": 1}
    pq.write_table(pa.table({"v": lists}), tmp_path / "t", **options)
    chunk = pq.read_metadata(tmp_path / "t").row_group(0).column(0)
    with open(tmp_path / "t", "rb") as source:
        assert list_runs(source, chunk, depth, 256 * KB) == [(1, n * 256 * KB) for n in lengths]


def test_long_lists_after_many_short_ones_stay_within_the_budget(tmp_path):
    lengths = [0] * 400_000 + [300_000] * 150
    offsets = pa.array(accumulate(lengths, initial=0), pa.int32())
    items = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, "int8"), sum(lengths)), [7])
    table = pa.table({"v": pa.ListArray.from_arrays(offsets, items)})
    pq.write_table(table, tmp_path / "t", store_schema=False)
    script = f"""
        lengths = mrfast.col("v").list_value_length()
        print(mrfast.read_parquet("{tmp_path}/t").agg(n=(lengths, "sum")).to_arrow()["n"][0])
    """
    assert run_within_budget(script) == sum(lengths)
