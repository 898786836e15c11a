"""Feeds damaged files to the readers that mrfast has written itself.

A reader may give any records, or raise an InputError that names the file. test_damage.py runs
these with seeded damage, and `make fuzz FUZZER=formats.fuzz TARGET=sequence` with atheris.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

RECORDED = Path(__file__).with_name("recorded")


def _sequence(path):
    import mrfast

    return mrfast.read_sequence_file(path, partitions=2).collect()


def _avro(path):
    import mrfast

    return mrfast.read_avro(path).to_arrow()


def _text(path):
    import mrfast

    return mrfast.read_bytes(path).collect()


def _orc(path):
    import mrfast

    frame = mrfast.read_orc(path)
    if any(field.name == "id" and field.type == "int64" for field in frame.schema):
        frame = frame.filter(mrfast.col("id") < 0)
    return frame.to_arrow()


TARGETS = {
    "sequence": (_sequence, ".seq", sorted(RECORDED.glob("*.seq"))),
    "avro": (_avro, ".avro", sorted(RECORDED.glob("*.avro"))),
    "orc": (_orc, ".orc", sorted(RECORDED.glob("*.orc"))),
    "snappy": (_text, ".snappy", [RECORDED.parents[1] / "io/data/hadoop_small.snappy"]),
    "lz4": (_text, ".lz4", [RECORDED.parents[1] / "io/data/hadoop_small.lz4"]),
}
"""Each has its reader, its extension and some sound files."""


def read(target, content, folder):
    """Returns what the reader gives, or None if it refuses the file as it should."""
    from mrfast import InputError

    reader, extension, _ = TARGETS[target]
    (path := Path(folder, f"fuzzed{extension}")).write_bytes(content)
    try:
        return reader(path)
    except InputError as error:
        assert path.name in str(error)
        return None


def main():
    import atheris

    with atheris.instrument_imports(include=["mrfast"], enable_loader_override=False):
        import mrfast
        from mrfast.frames.formats.avro import reader as _avro_reader  # noqa: F401
        from mrfast.frames.formats.orc import reader as _orc_reader  # noqa: F401
        from mrfast.io.sequence_files import reader as _sequence_reader  # noqa: F401

    target = sys.argv.pop(1)
    seeds = ",".join(map(str, TARGETS[target][2]))
    with TemporaryDirectory() as folder, mrfast.Engine(workers=0):
        arguments = [*sys.argv, f"-seed_inputs={seeds}"]
        atheris.Setup(arguments, lambda content: read(target, content, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
