import pytest


@pytest.fixture(params=["default", "inline", "tiny"])
def engine(request, warm_engine):
    """Small Frames skip shuffles on "default", take them on "inline", and spill on "tiny"."""
    with warm_engine(request.param) as current:
        yield current
