import pytest
from user_packages import SHOP, write


@pytest.fixture
def shop(tmp_path):
    return [write(tmp_path / "sender", SHOP)]
