import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves text, exactly as it is, or bytes, and gives the file's path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def small_sample(monkeypatch):
    """Types are inferred from about the first kilobyte, and from two files."""
    from mrfast.frames.formats import format, lines
    from mrfast.frames.formats.parquet import reader

    monkeypatch.setattr(format, "SAMPLE_BYTES", 1000)
    monkeypatch.setattr(format, "LEAST_SAMPLE_BYTES", 1000)
    monkeypatch.setattr(lines.TextTableFormat, "sampled_files", 2)
    monkeypatch.setattr(reader.Parquet, "sampled_files", 2)
