"""Recognizes binary formats by their first bytes, so that they are never cut up as lines."""

import re

from mrfast.errors import InputError

HEAD_BYTES = 512
"""How many bytes from the start of a file the signatures need."""

_UNPACK = "unpack it first"
_CONVERT = "convert it to text or Parquet first"


def _rename(extension: str) -> str:
    return f"end its name in {extension}, or decompress it first"


# Where a format's own signature is printable, the pattern goes on to bytes that no text has.
_FORMATS = {
    rb"\x1f\x8b\x08": ("gzip data", _rename(".gz")),
    rb"BZh[1-9]1AY&SY": ("bzip2 data", _rename(".bz2")),
    rb"\x28\xb5\x2f\xfd": ("zstd data", _rename(".zst")),
    rb"\xfd7zXZ\0": ("xz data", _rename(".xz")),
    rb"\x04\x22\x4d\x18": ("LZ4 data", _rename(".lz4")),
    rb"\x02\x21\x4c\x18|LZ4Block[\x10-\x2f].{2}\0": ("a variant of LZ4 data", _UNPACK),
    rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0": ("framed Snappy data", _UNPACK),
    rb"\x89LZO\0": ("LZO data", _UNPACK),
    rb"LZIP\x01.\0": ("lzip data", _UNPACK),
    rb"\x1f\x9d[\x89-\x90]": ("Unix compress (.Z) data", _UNPACK),
    rb"PK\x03\x04|PK\x05\x06": ("a zip archive, or an Excel workbook", _UNPACK),
    rb"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    rb".{256}\0ustar[\0 ]": ("a tar archive", _UNPACK),
    rb"PAR1\x15": ("a Parquet file", "read it with read_parquet"),
    rb"SEQ[\x04-\x06].[\w$]+\.": (
        "a Hadoop SequenceFile",
        "read it with read_sequence_file, or -inputformat SequenceFileAsTextInputFormat",
    ),
    rb"RCF\x01(?:\0\0|\x01.org\.)": ("a Hive RCFile", _CONVERT),
    rb"ORC(?:.[\0-\x08]\0|\n.\x12.\x08|\n.\n.\0)": ("an ORC file", "read it with read_orc"),
    rb"Obj\x01.*?avro\.(?:schema|codec)": ("an Avro file", "read it with read_avro"),
    rb"ARROW1\0\0": ("an Arrow file", "open it with pyarrow, and pass that to from_arrow"),
}
_SIGNATURE = re.compile(b"|".join(_FORMATS), re.DOTALL)


def refuse_binary_format(name: str, head: bytes) -> None:
    """Raises InputError if a file's name or first bytes show a format that is not plain records."""
    if _SIGNATURE.match(head):
        kind, advice = next(_FORMATS[sign] for sign in _FORMATS if re.match(sign, head, re.DOTALL))
    elif name.endswith(".lzo_deflate"):  # Hadoop's LzoCodec writes no signature.
        kind, advice = "LZO data", _UNPACK
    else:
        return
    raise InputError(f"{name} holds {kind}, which cannot be read as lines; {advice}")
