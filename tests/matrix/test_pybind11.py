"""A user's module that pybind11 2 has built, beside our own, which pybind11 3 has."""

import sys

from processes import python
from releases import check
from toolchain import IRONPICKLE, PYTHON, ROOT, Toolchain


def test_its_objects_and_their_python_subclasses_travel(tmp_path):
    check(sys.executable, "-m", "pip", "install", "--target", tmp_path / "site", "pybind11==2.13.6")
    headers = f"-isystem{tmp_path}/site/pybind11/include"
    source = ROOT / "examples/shapes/module.cpp"
    module = Toolchain().library(tmp_path / "shapes.so", source, headers, *PYTHON, *IRONPICKLE)
    assert b"__pybind11_internals_v4_" in module.read_bytes()
    sent = python(
        """
        import shapes
        class Twice(shapes.Square):
            def area(self):
                return 2 * super().area()
        send(ip.dumps(shapes.Group([Twice(3), shapes.Square(1)])))
        """,
        files=[module],
    )
    python("assert pickle.loads(data).total() == 19", data=sent, files=[module])
