"""Our decoder of flat Parquet columns gives what pyarrow's reader does, with any filter."""

import gc
import random
from datetime import date, timedelta
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import mrfast
from mrfast import col
from mrfast.context import Tuning
from mrfast.errors import InputError
from mrfast.frames.formats.parquet import decoders
from mrfast.frames.formats.parquet.page_reader import DamagedPageError, PageReader
from mrfast.kernels.memory.buffer import Buffer


def whole(bits, signed=True):
    least = -(1 << bits - 1) if signed else 0
    return lambda draw: least + draw.choice([0, (1 << bits) - 1, draw.getrandbits(bits)])


def decimal(digits):
    return lambda draw: Decimal(f"{draw.randrange(1 - 10**digits, 10**digits)}e-2")


def text(draw):
    return "".join(draw.choices("abé", k=draw.choice([0, 1, 3, 20, 90])))


VALUES = {
    **{pa.type_for_alias(f"int{bits}"): whole(bits) for bits in (8, 16, 32, 64)},
    **{pa.type_for_alias(f"uint{bits}"): whole(bits, False) for bits in (8, 16, 32, 64)},
    **{pa.decimal128(digits, 2): decimal(digits) for digits in (2, 9, 15, 18, 19, 30, 38)},
    **dict.fromkeys([pa.float32(), pa.float64()], lambda draw: draw.uniform(-9, 9)),
    **dict.fromkeys([pa.string(), pa.large_string()], text),
    **dict.fromkeys([pa.timestamp("ns"), pa.timestamp("ms", "UTC"), pa.duration("s")], whole(40)),
    **dict.fromkeys([pa.time32("ms"), pa.time64("us")], whole(20, False)),
    pa.binary(): lambda draw: draw.randbytes(draw.randrange(9)),
    pa.date32(): lambda draw: date(1970, 1, 1) + timedelta(draw.randrange(-9999, 9999)),
    # pyarrow reads these, beside the others.
    pa.bool_(): lambda draw: draw.random() < 0.5,
    pa.list_(pa.int8()): lambda draw: [1] * draw.randrange(3),
}


def random_table(draw, rows):
    fields, columns = [pa.field("n", pa.int64(), False)], [pa.array(range(rows))]
    for number, kind in enumerate(draw.sample(list(VALUES), 6)):
        pool = [VALUES[kind](draw) for _ in range(draw.choice([1, 2, 9, 700]))]
        nulls = draw.choice([0, 0, 0.002, 0.5, 1])
        values = [None if draw.random() < nulls else draw.choice(pool) for _ in range(rows)]
        if draw.random() < 0.3:  # Runs of one value.
            values = [values[row - row % 50] for row in range(rows)]
        fields.append(pa.field(f"c{number}", kind, bool(nulls) or draw.random() < 0.5))
        columns.append(pa.array(values, kind))
    return pa.table(columns, pa.schema(fields))


def random_options(draw):
    return {
        "compression": draw.choice(["none", "snappy", "snappy", "zstd"]),
        "data_page_version": draw.choice(["1.0", "2.0"]),
        "use_dictionary": draw.random() < 0.8,
        "dictionary_pagesize_limit": draw.choice([64, 1000, 1 << 20]),
        "data_page_size": draw.choice([50, 300, 1 << 20]),
        "write_batch_size": draw.choice([37, 1024]),
        "row_group_size": draw.choice([777, 10_000]),
        "store_decimal_as_integer": draw.random() < 0.5,
        "write_page_checksum": draw.random() < 0.3,
    }


def random_filter(draw, table):
    """The same condition for us and for pyarrow."""
    flat = [f.name for f in table.schema if not pa.types.is_nested(f.type)]
    ours, masks = [], []
    for name in draw.sample(flat, draw.randint(1, 3)):
        values = table[name]
        if not (pivot := draw.choice(values)).is_valid:
            ours.append(col(name).is_null())
            masks.append(pc.is_null(values))
        elif name == "n":  # It skips whole windows and pages.
            ours.append((col(name) >= pivot) | (col(name) == 3))
            masks.append(pc.or_(pc.greater_equal(values, pivot), pc.equal(values, 3)))
        else:
            ours.append(col(name) <= pivot)
            masks.append(pc.less_equal(values, pivot))
    mask = masks[0]
    for other in masks:
        mask = pc.and_(mask, other)
    return ours, mask


def assert_same(ours, theirs):
    assert ours.schema.types == theirs.schema.types
    for name in theirs.column_names:
        ours[name].validate(full=True)
        assert ours[name].equals(theirs[name]), name


@pytest.fixture
def opened(monkeypatch):
    """The types of the columns that our decoder has been given."""
    kinds, real = [], decoders.ColumnDecoder

    def noting(pages, column, kind, place):
        kinds.append(kind)
        return real(pages, column, kind, place)

    monkeypatch.setattr(decoders, "ColumnDecoder", noting)
    return kinds


@pytest.mark.parametrize("batch_bytes", [200, 256 << 10])
def test_any_file_with_any_filter(tmp_path, opened, batch_bytes):
    draw = random.Random(batch_bytes)
    with mrfast.Engine(0, tuning=Tuning(batch_bytes=batch_bytes)):
        for number in range(60):
            path = tmp_path / f"{number}.parquet"
            pq.write_table(random_table(draw, draw.choice([1, 1500])), path, **random_options(draw))
            frame, table = mrfast.read_parquet(path), pq.read_table(path)
            assert_same(frame.to_arrow(), table)
            conditions, mask = random_filter(draw, table)
            assert_same(frame.filter(*conditions).to_arrow(), table.filter(mask))
    assert len(set(opened)) == len(VALUES) - 2


def test_it_can_be_turned_off(tmp_path, opened):
    pq.write_table(pa.table({"n": [1, 2]}), tmp_path / "t")
    with mrfast.Engine(0, tuning=Tuning(table_fast_paths=False)):
        assert len(mrfast.read_parquet(tmp_path / "t").filter(col("n") > 1).to_arrow()) == 1
    assert not opened


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_files_that_duckdb_writes(tmp_path, inline_engine, opened, version):
    path = tmp_path / "t.parquet"
    duckdb.sql(f"""
        COPY (
            SELECT i, i % 7 AS few, nullif(i % 70000, 5) AS many, 'w' || i % 3 AS word,
                (i / 8)::DECIMAL(12, 3) AS price, (-i)::DECIMAL(30, 1) AS long, md5(i::TEXT) AS hash
            FROM range(150000) t(i)
        ) TO '{path}' (PARQUET_VERSION {version})""")
    table = pq.read_table(path)
    frame = mrfast.read_parquet(path).filter(col("word") == "w1", col("many") > 4)
    mask = pc.and_(pc.equal(table["word"], "w1"), pc.greater(table["many"], 4))
    assert_same(frame.to_arrow(), table.filter(mask))
    assert opened


@pytest.mark.parametrize("distinct", [2**14, 2**14 + 1, 2**17])
def test_wide_codes(tmp_path, inline_engine, distinct):
    values = random.Random(0).sample(range(2**31), distinct)
    table = pa.table({"n": pa.array(values + values[::-1], pa.int32())})
    pq.write_table(table, tmp_path / "t")
    assert_same(mrfast.read_parquet(tmp_path / "t").to_arrow(), table)


def test_filters_on_folders_and_on_columns_that_a_file_lacks(tmp_path, inline_engine):
    for day, table in enumerate([{"n": [1, 2], "s": ["a", "b"]}, {"n": [3, 4]}]):
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table(table), tmp_path / f"day={day}" / "t.parquet")
    frame = mrfast.read_parquet(tmp_path).filter((col("s") == "b") | (col("day") + 2 < col("n")))
    assert frame.to_arrow().to_pydict() == {"n": [2, 4], "s": ["b", None], "day": [0, 1]}
    frame = mrfast.read_parquet(tmp_path).filter(col("s").is_null(), col("day") < col("n"))
    assert frame.to_arrow()["n"].to_pylist() == [3, 4]


def test_snappy_pages_of_any_content(tmp_path):
    draw = random.Random(0)
    pieces = [draw.randbytes(draw.choice([1, 2, 3, 7, 8, 9, 17, 61, 300])) for _ in range(50)]
    for number in range(30):
        parts = [draw.choice(pieces) * draw.choice([1, 1, 2, 70]) for _ in range(number * 9)]
        content = b"".join([*parts, draw.randbytes(draw.choice([0, 5, 70_000]))])
        table = pa.table([[content]], pa.schema([pa.field("v", pa.binary(), False)]))
        pq.write_table(table, tmp_path / "t", use_dictionary=False)
        with open(tmp_path / "t", "rb") as source:
            pages = PageReader(source, pq.read_metadata(source).row_group(0).column(0), 1)
            pages.append_content(pages.next_page(), found := Buffer())
            assert pages.next_page() is None
        assert bytes(found)[4:] == content


@pytest.mark.parametrize("bits", [1, 8, 12, 20, 28, 36, 63])
def test_snappy_pages_of_words(tmp_path, inline_engine, bits):
    draw = random.Random(bits)
    values = [draw.getrandbits(bits) for _ in range(20_000)]
    table = pa.table({"any": values, "sorted": sorted(values), "negative": [-v for v in values]})
    pq.write_table(table, tmp_path / "t", use_dictionary=False)
    assert_same(mrfast.read_parquet(tmp_path / "t").to_arrow(), table)


@pytest.mark.parametrize("last", [2**32, 2**40, 2**48, 2**56])
def test_snappy_ignores_the_bytes_that_follow_a_page(tmp_path, last):
    for count in range(1, 9):
        values = pa.array([5] * count + [5 + last])
        table = pa.table([values], pa.schema([pa.field("v", pa.int64(), False)]))
        pq.write_table(table, tmp_path / "t", use_dictionary=False)
        chunk = SimpleNamespace(**pq.read_metadata(tmp_path / "t").row_group(0).column(0).to_dict())
        stored = (tmp_path / "t").read_bytes()[: 4 + chunk.total_compressed_size]
        chunk.total_compressed_size += 3
        for tag in range(256):
            pages = PageReader(pa.BufferReader(stored + bytes([tag, 8, 0])), chunk, 1000)
            pages.append_content(pages.next_page(), found := Buffer())
            assert bytes(found) == values.buffers()[1].to_pybytes()


def test_a_reader_does_not_keep_a_large_page(tmp_path):
    values = random.Random(0).randbytes(1 << 20)
    pq.write_table(pa.table({"v": [values]}), tmp_path / "t", use_dictionary=False)
    chunk = pq.read_metadata(tmp_path / "t").row_group(0).column(0)
    with open(tmp_path / "t", "rb") as source:
        pages = PageReader(source, chunk, 1000)
        pages.append_content(pages.next_page(), found := Buffer())
    assert bytes(found).endswith(values)
    (window,) = (held for held in gc.get_referents(pages) if isinstance(held, Buffer))
    assert len(window) <= 1000


def test_a_page_that_is_cut_short(tmp_path):
    pq.write_table(pa.table({"v": [random.Random(0).randbytes(9000)]}), tmp_path / "t")
    chunk = pq.read_metadata(tmp_path / "t").row_group(0).column(0)
    pages = PageReader(pa.BufferReader((tmp_path / "t").read_bytes()[:5000]), chunk, 1)
    with pytest.raises(DamagedPageError, match="past the end of the file"):
        pages.append_content(pages.next_page(), Buffer())


@pytest.mark.parametrize("checksums", [False, True])
def test_damage_is_an_error_or_else_gives_valid_arrays(tmp_path, inline_engine, checksums):
    draw, errors = random.Random(checksums), 0
    for number in range(25):
        table = random_table(draw, 200).select([0, 1, 2])
        options = random_options(draw) | {"write_page_checksum": checksums}
        pq.write_table(table, tmp_path / "sound", **options)
        sound = (tmp_path / "sound").read_bytes()
        footer = len(sound) - 8 - pq.read_metadata(tmp_path / "sound").serialized_size
        for attempt in range(8):
            damaged = bytearray(sound)
            damaged[draw.randrange(4, footer)] ^= 1 << draw.randrange(8)
            (path := tmp_path / f"{number}-{attempt}.parquet").write_bytes(damaged)
            try:
                mrfast.read_parquet(path).to_arrow().validate()
            except InputError as error:
                errors += 1
                assert path.name in str(error)
    assert errors > (150 if checksums else 20)


@pytest.mark.parametrize(
    ("sound", "damaged", "reason"),
    [
        (b"name", b"n\xffme", "can't decode"),
        (b"name", b"n\0me", "zero byte"),
        (b"\x1c\x15\x04\x19", b"\x1c\x15\x02\x19", "two types"),  # A chunk's INT64, as INT32.
        (b"name\x15\x02", b"name\x15\x00", "two sizes"),  # A chunk's Snappy, as no compression.
    ],
)
def test_a_damaged_footer(tmp_path, inline_engine, sound, damaged, reason):
    pq.write_table(pa.table({"name": [1, 2]}), path := tmp_path / "t.parquet", store_schema=False)
    path.write_bytes(path.read_bytes().replace(sound, damaged))
    with pytest.raises(InputError, match=f"t.parquet is not Parquet, or is damaged: .*{reason}"):
        mrfast.read_parquet(path).filter(col("name") > 1).to_arrow()


def flip_footer_bit(path, sound, position, bit):
    """Writes the file `sound` with one bit flipped, `position` bytes before its footer ends."""
    damaged = bytearray(sound)
    damaged[-9 - position] ^= 1 << bit
    path.write_bytes(damaged)


def test_damage_to_a_footer_never_aborts_or_loses_rows(tmp_path, inline_engine):
    table = pa.table({"n": [1, None, 3, 4], "lists": [[1], [2, 3], [], None]})
    pq.write_table(table, path := tmp_path / "t.parquet", row_group_size=2, store_schema=False)
    sound, errors = path.read_bytes(), 0
    for position in range(pq.read_metadata(path).serialized_size):
        flip_footer_bit(path := tmp_path / f"{position}.parquet", sound, position, position % 5)
        try:
            frame = mrfast.read_parquet(path)
            assert frame.count() == 4
            assert len(frame.to_arrow()) == 4
            assert frame.filter(col(frame.columns[0]).is_valid()).count() <= 4
        except InputError as error:
            errors += 1
            assert path.name in str(error)
    assert errors > 100


def test_a_wrong_total_of_rows_is_harmless(tmp_path, inline_engine):
    pq.write_table(pa.table({"n": range(21)}), path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes().replace(b"\x16\x2a\x19\x1c", b"\x16\x00\x19\x1c"))
    assert pq.read_metadata(path).num_rows == 0
    assert mrfast.read_parquet(path).count() == 21
    assert mrfast.read_parquet(path).to_arrow()["n"].to_pylist() == list(range(21))
