"""A module with `ip::pickling()` that is filled before `sys.modules` has it, as in pybind11 2."""

from processes import python

UNLISTED = """
import importlib.util
spec = importlib.util.spec_from_file_location("shapes", "shapes.so")
shapes = importlib.util.module_from_spec(spec)
spec.loader.exec_module(shapes)
sys.modules["shapes"] = shapes
"""


def test_its_subclasses_travel_under_either_pickler(shapes_file):
    sent = python(
        UNLISTED,
        """
        class Twice(shapes.Square):
            def area(self):
                return 2 * super().area()
        group = shapes.Group([Twice(3)])
        assert type(shapes.Group) is type(shapes.Shape)
        send(pickle.dumps([ip.dumps(group), cloudpickle.dumps(group)]))
        """,
        files=[shapes_file],
    )
    check = "assert [pickle.loads(one).total() for one in pickle.loads(data)] == [18, 18]"
    python(check, data=sent, files=[shapes_file])
    python(UNLISTED, check, data=sent, files=[shapes_file])
