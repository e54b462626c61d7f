"""The option `classes`: a file's objects, on a class that has been corrected since."""

import pytest
from processes import python

import ironpickle as ip

WRONG = """
import dataclasses, enum

class Mode(enum.Enum):
    FAST = 1

@dataclasses.dataclass
class Config:
    scale: int
    mode: Mode

class Net(ip.Layer):
    limit = 1
    def forward(self, x):
        return x - self.weight * self.config.scale

class Deep(Net):
    def forward(self, x):
        return 10 * super().forward(x)

net, deep = Net(), Deep()
net.weight, net.config, net.history = np.ones(1), Config(2, Mode.FAST), ["kept"]
deep.weight, deep.config, net.itself = net.weight, net.config, [net]
"""
CORRECTED = """
class Net(ip.Layer):
    limit = 2
    def forward(self, x):
        return x + self.weight * self.config.scale

def check(net, deep):
    assert type(net) is Net and isinstance(deep, Net) and Net.limit == 2
    assert (net(np.zeros(1)).tolist(), deep(np.zeros(1)).tolist()) == ([2], [20])
    assert net.history == ["kept"] and net.itself[0] is net and deep.weight is net.weight
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("classes") / "a.ipk"
    python(WRONG, f"ip.save((net, deep), {str(path)!r})")
    return path


def test_objects_and_subclasses_get_the_corrected_class_and_a_later_load_the_stored_one(path):
    python(
        CORRECTED,
        """
        check(*ip.restore("a.ipk", trust=True, classes=[Net]))
        net, deep = ip.restore("a.ipk", trust=True)
        assert (net(np.zeros(1)).tolist(), deep(np.zeros(1)).tolist()) == ([-2], [-20])
        check(*ip.restore("a.ipk", trust=True, classes=Net))
        """,
        files=[path],
    )


def test_the_notebook_that_saved_the_file_loads_it_onto_its_new_cell():
    python(
        WRONG,
        "ip.save((net, deep), 'a.ipk')",
        CORRECTED,
        """
        check(*ip.restore("a.ipk", trust=True, classes=[Net]))
        assert deep(np.zeros(1)).tolist() == [-20]
        """,
    )


def test_bound_methods_and_inner_classes_follow_and_another_form_of_state_is_explained():
    define = """
        class Box:
            class Inner:
                number = {0}
            def number(self):
                return {0}
    """
    python(
        define.format(1),
        "box = Box(); box.held = box.number, Box.Inner(); ip.save(box, 'a.ipk')",
        define.format(2),
        """
        method, inner = ip.restore("a.ipk", trust=True, classes=[Box]).held
        assert (method(), inner.number) == (2, 2)
        class Slots:
            __slots__, number = (), Box.number
        with raises(ip.SchemaError, "__setstate__"):
            ip.restore("a.ipk", trust=True, classes={"Box": Slots})
        """,
    )


def test_a_dict_gives_the_stored_names_of_renamed_classes(path):
    python(
        """
        import enum
        class Speed(enum.Enum):
            FAST = 1
        class Options:
            def __setstate__(self, state):
                vars(self).update(state, added=True)
        classes = {"__main__.Config": Options, "Mode": Speed}
        config = ip.restore("a.ipk", trust=True, classes=classes)[0].config
        assert (type(config), config.added, config.mode) == (Options, True, Speed.FAST)
        """,
        files=[path],
    )


@pytest.mark.parametrize(("carry", "name"), [("", "'models.Point'"), ("ip.carry()", "'Point'")])
def test_a_class_of_a_module_is_replaced_whether_or_not_that_travels(tmp_path, carry, name):
    (tmp_path / "models.py").write_text("class Point: ...")
    python(
        f"import models; {carry}",
        f"point = models.Point(); point.x = 3; ip.save(point, {str(tmp_path / 'a.ipk')!r})",
        files=[tmp_path / "models.py"],
    )
    python(
        f"""
        class Moved: ...
        point = ip.restore("a.ipk", trust=True, classes={{{name}: Moved}})
        assert (type(point), point.x) == (Moved, 3)
        """,
        files=[tmp_path / "a.ipk"],
    )


def test_a_class_that_replaces_nothing_or_does_not_fit_is_refused(path):
    python(
        """
        class Nett: ...
        class Net: ...
        with raises(ip.SchemaError, "no class named 'Nett'", "__main__.Net"):
            ip.restore("a.ipk", trust=True, classes=[Nett])
        with raises(ip.SchemaError, "Net", "native class"):
            ip.restore("a.ipk", trust=True, classes=[Net])
        with raises(ip.TrustError):
            ip.restore("a.ipk", classes=[Net])
        with raises(TypeError, "list of classes"):
            ip.restore("a.ipk", classes=["Net"])
        """,
        files=[path],
    )


def test_a_bare_name_does_not_take_the_place_of_a_librarys_class(tmp_path):
    import fractions

    ip.save(fractions.Fraction(1, 2), tmp_path / "a.ipk")
    with pytest.raises(ip.SchemaError, match="no class named 'Fraction'"):
        ip.restore(tmp_path / "a.ipk", trust=True, classes=[type("Fraction", (), {})])
