"""C++ weak pointers, and pointers to parts of objects, in a value that Python sends."""

import pytest
from processes import python

import ironpickle as ip

LOAD = """
    import pathlib
    pathlib.Path("sent").write_bytes(data)
    is_file = data.startswith(b"\\x89IPK")
    got = ip.restore("sent", trust=True) if is_file else ip.Decoder().loads(data)
    """


@pytest.fixture(params=["message", "connection", "file"])
def write(request, tmp_path):
    def as_file(value):
        ip.save(value, tmp_path / "value.ipk")
        return (tmp_path / "value.ipk").read_bytes()

    return {"message": ip.dumps, "connection": ip.Encoder().dumps, "file": as_file}[request.param]


def family(kit, secret):
    child, sibling = kit.Square(2), kit.Square(3)
    parent = kit.Group()
    parent.members = [child, sibling]
    child.parent = sibling.parent = parent
    parent.note = sibling.note = secret
    return parent, child


def test_a_child_takes_its_parent_along_only_if_the_value_owns_that(kit, write):
    (parent, child), (_stranger, orphan) = family(kit, "wanted"), family(kit, "not asked for")
    data = write([child, orphan, parent])
    assert b"not asked for" not in data
    python(
        LOAD,
        """
        child, orphan, parent = got
        assert child.parent is parent and parent.members[0] is child and parent.note == "wanted"
        assert orphan.parent is None
        """,
        data=data,
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_pointer_to_a_member_points_into_the_loaded_object(kit, write, order):
    segment, marker = kit.Segment(), kit.Marker()
    marker.aim(segment)
    part = marker.at
    segment.note, part.note = "whole", "part"
    python(
        LOAD,
        f"""
        part, marker, segment = got[::{order}]
        part.x = 99
        assert marker.at is part and segment.end.x == 99
        assert (segment.note, part.note) == ("whole", "part")
        """,
        data=write([part, marker, segment][::order]),
    )
