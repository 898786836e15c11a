"""Reads Avro container files, through fastavro."""
