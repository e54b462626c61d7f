import pytest
from on_gpu import torch_process


def pytest_itemcollected(item):
    item.add_marker("gpu")


@pytest.fixture(scope="session", autouse=True)
def gpu():
    torch_process("assert torch.cuda.is_available(), 'these tests need torch with a CUDA GPU'")
