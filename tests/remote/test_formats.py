"""SequenceFiles, ORC and Avro on other file systems."""

import random
from io import BytesIO

import pyarrow as pa
import pytest
from pyarrow import orc

import mrfast
from tests.formats import fuzz, samples
from tests.formats.test_orc import recent_pyarrow
from tests.support import reported


def test_sequence_files_are_written_and_split(store, tiny_engine):
    pairs = [(n, str(n)) for n in range(1000)]
    mrfast.parallelize(pairs, 1).write_sequence_file(store("out"), **store.options)
    assert mrfast.read_sequence_file(store("out"), partitions=3, **store.options).collect() == pairs


def test_avro(store, inline_engine):
    store.put("a.avro", (fuzz.RECORDED / "snappy.avro").read_bytes())
    assert mrfast.read_avro(store("a.avro"), **store.options).count() == samples.AVRO_ROWS


@pytest.fixture
def table(s3):
    draw, content = random.Random(0), BytesIO()
    columns = {name: [draw.randbytes(2000) for _ in range(2000)] for name in "abc"}
    orc.write_table(table := pa.table(columns), content, compression="snappy")
    s3.put("t", content.getvalue())
    return table


def test_orc_fetches_the_columns_needed_in_few_requests(s3, server, default_engine, table):
    frame = mrfast.read_orc(s3("t"))
    server.requests.clear()
    assert frame.select("a", "c").to_arrow() == table.select(["a", "c"])
    ranges = [range[6:].split("-") for method, _, range in server.requests if method == "GET"]
    assert sum(int(last) - int(first) for first, last in ranges) < 0.7 * table.nbytes
    assert len(ranges) < 25  # Each column has 60 chunks.


@recent_pyarrow
def test_a_failed_request_is_not_taken_for_damaged_orc(s3, server, default_engine, table):
    def refuses(method, path, range):
        return int((range or "bytes=0-")[6:].split("-")[0]) // 10**6 == 4 and next(once, False)

    once = iter([True])
    server.refusals.append(refuses)
    assert mrfast.read_orc(s3("t")).to_arrow() == table
    assert reported("retries") == 1
