import pytest

from tests.support.hospital import open_hospital


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request):
    return True if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def hospital(tmp_path):
    with open_hospital(tmp_path) as opened:
        yield opened


@pytest.fixture
def either_hospital(tmp_path, address):
    with open_hospital(tmp_path, address) as opened:
        yield opened
