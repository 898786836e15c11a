import pytest
from hypothesis import HealthCheck, settings

from mrfast.kernels.text import scan

settings.register_profile(
    "kernels",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("kernels")


@pytest.fixture(params=["simd", "portable"])
def scanner(request):
    scan.allow_simd(request.param == "simd")
    yield
    scan.allow_simd(True)
