import pytest


@pytest.fixture(params=["default", "tiny"])
def engine(request, warm_engine):
    """Frames take other paths only when memory is short, so other engines add little."""
    with warm_engine(request.param) as current:
        yield current
