"""The work for each class does not grow with their number. It is counted in calls, not timed."""

import pytest
from processes import python

COUNTING = """
def calls(function, *args):
    events = []
    sys.setprofile(lambda *_: events.append(None))
    function(*args)
    sys.setprofile(None)
    return len(events)
"""


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_saving_a_registry_or_unrelated_classes_is_linear(writer):
    python(
        COUNTING,
        f"""
        def registry(count):
            class Base:
                known = {{}}
                def __init_subclass__(cls): Base.known[cls.__name__] = cls
            for i in range(count): type(f"C{{i}}", (Base,), {{}})
            return Base
        def unrelated(count): return [type(f"C{{i}}", (), {{"k": i}}) for i in range(count)]
        for make in (unrelated, registry):
            {writer}.dumps(make(2))
            few, many = (calls({writer}.dumps, make(count)) for count in (50, 400))
            assert many < 10 * few, (make, few, many)
        """,
    )


def test_a_change_to_a_base_resets_all_the_subclasses_that_keep_something():
    sent = python("""
        class Base: setting = 0
        classes = [type(f"C{i}", (Base,), {"n": 0}) for i in range(3)]
        first = ip.dumps(classes)
        Base.setting = 1
        send(pickle.dumps([first, ip.dumps(classes)]))
        """)
    python(
        """
        first, second = pickle.loads(data)
        for cls in (classes := ip.loads(first)): cls.n = 1
        assert ip.loads(second) == classes and [cls.n for cls in classes] == [0, 0, 0]
        """,
        data=sent,
    )


@pytest.mark.parametrize("writer", ["ip", "ip.Encoder()"])
def test_loading_a_mix_of_kept_and_changed_classes_is_linear(writer):
    sent = python(
        f"""
        def messages(count):
            classes = [type(f"C{{count}}_{{i}}", (), {{"n": 0, "k": 0}}) for i in range(count)]
            writer = {writer}
            first = writer.dumps(classes)
            for cls in classes[::2]: cls.k = 1
            return first, writer.dumps(classes)
        send(pickle.dumps([messages(25), messages(200)]))
        """
    )
    python(
        COUNTING,
        f"""
        costs = []
        for first, second in pickle.loads(data):
            reader = {writer.replace("Encoder", "Decoder")}
            classes = reader.loads(first)
            for cls in classes: cls.n += 1
            costs.append(calls(reader.loads, second))
            assert [cls.n for cls in classes] == [i % 2 for i in range(len(classes))]
        assert costs[1] < 10 * costs[0], costs
        """,
        data=sent,
    )
