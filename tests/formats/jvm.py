"""Writes and reads files with Hadoop's, Spark's and Avro's own classes, which PySpark ships.

To record the files in `recorded` again:

    python -m benchmarks.loopback python -m tests.formats.jvm
"""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.formats import samples

SPLIT_BYTES = 150
_MAP_CLASSES = {
    bool: "BooleanWritable",
    int: "LongWritable",
    float: "DoubleWritable",
    str: "Text",
    bytes: "BytesWritable",
    dict: "MapWritable",
    type(None): "NullWritable",
}


@contextmanager
def started():
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        yield Jvm(spark)


def _times_query(times):
    return "VALUES " + ", ".join(f"(TIMESTAMP'{time}')" for time in times)


class Jvm:
    def __init__(self, spark):
        self.spark, self._java = spark, spark._jvm
        self._hadoop = self._java.org.apache.hadoop
        self._io = self._hadoop.io
        self._conf = self._hadoop.mapred.JobConf(spark._jsc.hadoopConfiguration())
        self._conf.setInt("io.seqfile.compress.blocksize", 300)

    def write_samples(self, folder):
        """Writes everything that test_recorded.py reads."""
        for codec, unit in samples.LAYOUTS:
            path = folder / f"words_{codec}_{unit}.seq"
            self.write_pairs(path, "Text", "LongWritable", samples.WORDS, codec, unit)
        for name, values in samples.WRITABLES.items():
            self.write_pairs(folder / f"{name}.seq", name, name, zip(values, values, strict=True))
        self.write_pairs(folder / "maps.seq", "IntWritable", "MapWritable", samples.MAPS)
        as_text = {name: self.as_text(folder / f"{name}.seq") for name in samples.WRITABLES}
        for name in ("words_None_record", "words_deflate_block"):
            as_text[name] = self.as_text(folder / f"{name}.seq", SPLIT_BYTES)
        (folder / "as_text.json").write_text(json.dumps(as_text))
        self._write_orc(folder)
        for codec in samples.AVRO_CODECS:
            self._write_avro(folder / f"{codec}.avro", codec)
        for checksums in folder.glob(".*.crc"):
            checksums.unlink()

    def write_pairs(self, path, key_class, value_class, pairs, codec=None, unit="record"):
        files, options = self._io.SequenceFile, self._io.SequenceFile.Writer
        kind = files.CompressionType.valueOf(unit.upper() if codec else "NONE")
        metadata = files.Metadata()
        metadata.set(self._io.Text("note"), self._io.Text("sample"))
        given = [
            options.file(self._path(path)),
            options.keyClass(self._class(f"org.apache.hadoop.io.{key_class}")),
            options.valueClass(self._class(f"org.apache.hadoop.io.{value_class}")),
            options.compression(kind, self._codec(codec) if codec else None),
            options.metadata(metadata),
            options.syncInterval(200),
        ]
        array = self.spark.sparkContext._gateway.new_array(options.Option, len(given))
        for index, option in enumerate(given):
            array[index] = option
        writer = files.createWriter(self._conf, array)
        for key, value in pairs:
            writer.append(self._writable(key_class, key), self._writable(value_class, value))
        writer.close()

    def as_text(self, path, split_bytes=None):
        """The [key, value] pairs that SequenceFileAsTextInputFormat gives for each split."""
        size, mapred, found = path.stat().st_size, self._hadoop.mapred, []
        starts = [0]
        while split_bytes and (size - starts[-1]) / split_bytes > 1.1:
            starts.append(starts[-1] + split_bytes)
        for start, stop in zip(starts, [*starts[1:], size], strict=True):
            split = mapred.FileSplit(self._path(path), start, stop - start, self._conf)
            reader = mapred.SequenceFileAsTextRecordReader(self._conf, split)
            key, value = self._io.Text(), self._io.Text()
            found.append([])
            while reader.next(key, value):
                found[-1].append([key.toString(), value.toString()])
            reader.close()
        return found

    def _write_orc(self, folder):
        def save(name, query, codec):
            staging = folder / "staging"
            self.spark.sql(query).coalesce(1).write.orc(str(staging), compression=codec)
            next(staging.glob("*.orc")).rename(folder / f"{name}.orc")
            shutil.rmtree(staging)

        save("types", samples.ORC_QUERY, "zstd")
        self.spark.conf.set("orc.stripe.row.count", "1024")
        self.spark.conf.set("orc.rows.between.memory.checks", "1024")
        stripes = "SELECT id, date_add(DATE'1578-01-01', int(id)) AS day FROM range(3000)"
        for codec in samples.ORC_CODECS:
            save(f"stripes_{codec}", stripes, codec)
        save("utc", _times_query([*samples.DISTANT_TIMES, "0001-01-01"]), "zlib")
        zones = self._java.java.util.TimeZone
        zones.setDefault(zones.getTimeZone("America/Chicago"))
        self.spark.conf.set("spark.sql.session.timeZone", "America/Chicago")
        save("chicago", "SELECT TIMESTAMP'2024-07-01 12:00' a, TIMESTAMP'1850-01-01' b", "none")
        save("chicago_distant", _times_query(samples.DISTANT_TIMES), "snappy")
        zones.setDefault(zones.getTimeZone("UTC"))
        self.spark.conf.set("spark.sql.session.timeZone", "UTC")

    def _write_avro(self, path, codec):
        avro = self._java.org.apache.avro
        schema = avro.Schema.Parser().parse(json.dumps(samples.AVRO_SCHEMA))
        writer = avro.file.DataFileWriter(avro.generic.GenericDatumWriter(schema))
        writer.setCodec(avro.file.CodecFactory.fromString(codec)).setSyncInterval(100)
        writer.create(schema, self._java.java.io.File(str(path)))
        row = json.dumps({name: column[1] for name, column in samples.AVRO_COLUMNS.items()})
        for _ in range(samples.AVRO_ROWS):
            decoder = avro.io.DecoderFactory.get().jsonDecoder(schema, row)
            writer.append(avro.generic.GenericDatumReader(schema).read(None, decoder))
        writer.close()

    def _writable(self, name, value):
        if name == "NullWritable":
            return self._io.NullWritable.get()
        if name == "MapWritable":
            entries = self._io.MapWritable()
            for entry in value.items():
                entries.put(*(self._writable(_MAP_CLASSES[type(item)], item) for item in entry))
            return entries
        writable = getattr(self._io, name)
        if name in ("ByteWritable", "ShortWritable", "FloatWritable"):
            # Py4J cannot pass these primitives, so the Writable reads them from a Java stream.
            return self._narrow(writable(), name, value)
        return writable(bytearray(value) if name == "BytesWritable" else value)

    def _narrow(self, writable, name, value):
        out, source = self._io.DataOutputBuffer(), self._io.DataInputBuffer()
        getattr(out, f"write{name.removesuffix('Writable')}")(value)
        source.reset(out.getData(), out.getLength())
        writable.readFields(source)
        return writable

    def _codec(self, name):
        factory = self._io.compress.CompressionCodecFactory(self._conf)
        return factory.getCodecByClassName(f"org.apache.hadoop.io.compress.{samples.CODECS[name]}")

    def _class(self, name):
        return self._java.java.lang.Class.forName(name)

    def _path(self, path):
        return self._hadoop.fs.Path(f"file://{path}")


if __name__ == "__main__":
    recorded = Path(__file__).resolve().with_name("recorded")
    shutil.rmtree(recorded, ignore_errors=True)
    recorded.mkdir()
    with started() as jvm:
        jvm.write_samples(recorded)
