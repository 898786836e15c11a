from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def theirs():
    """The files that Hadoop's, Spark's and Avro's classes wrote. See jvm.py."""
    return Path(__file__).with_name("recorded")
