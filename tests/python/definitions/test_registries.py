"""Hooks that list their classes in a table."""

import pytest
from processes import python

HOOKED = """
import collections, dataclasses, types, weakref
Row = collections.namedtuple("Row", "of most")
@dataclasses.dataclass(frozen=True, slots=True)
class Spec:
    of: type
    most: int
TABLE, LIMITS, GROUPS, LOG = {{}}, {{}}, collections.defaultdict(list), []
class Catalogue:
    def __init__(self): self._items = {{}}
    def add(self, key, cls): self._items[key] = cls
CATALOGUE = Catalogue()
def enter(key, cls): TABLE[key] = cls
class Codec:
    known, label = weakref.WeakValueDictionary(), "plain"
    def __init_subclass__(cls, key="plain", limit=1):
        {statement}
class Plain(Codec): pass
def listing(): return repr([
    {{key: one() if type(one) is type(enter) else one for key, one in TABLE.items()}},
    LIMITS, dict(GROUPS), LOG, CATALOGUE._items, dict(Codec.known),
])
"""


def assert_listed_alike(tmp_path, library, classes):
    (tmp_path / "codecs_.py").write_text(library)
    sent = python(
        "import codecs_", classes, "send(ip.dumps((sent, codecs_.listing())))", files=[tmp_path]
    )
    python(
        """
        import codecs_
        for _ in range(2):
            sent, expected = ip.loads(data)
            assert codecs_.listing() == expected, (codecs_.listing(), expected)
        """,
        data=sent,
        files=[tmp_path],
    )


@pytest.mark.parametrize(
    "statement",
    [
        "TABLE[key] = cls; LIMITS[key] = limit; GROUPS[key].append(cls)",
        "TABLE[key] = {'class': cls, 'limit': limit}; LOG.append((cls.__name__, key))",
        "TABLE[key] = cls; GROUPS[key].append(cls)",
        "TABLE[f'codec.{key}'] = cls; LIMITS[f'codec.{key}'] = 0",
        "TABLE[key] = cls; LIMITS[key] = 0; LOG.append(key)",
        "LOG.insert(0, (cls.label, cls))",
        "TABLE[key] = [cls, 0, 0]; LOG.append((limit, cls))",
        "TABLE[key] = [(cls, limit), 0]; LIMITS.setdefault(key, set()).add(cls)",
        "TABLE.setdefault(key, collections.defaultdict(list))['all'].append(cls)",
        "TABLE[{'plain': object, 'zip': int, 'pack': str}[key]] = cls",
        "enter(key, cls); CATALOGUE.add(key, cls); cls.known[key] = cls",
        "TABLE[key] = {'class': cls, 'calls': 0}; LOG.append((cls, key))",
        "TABLE[key] = lambda: cls",
        "TABLE[key] = cls; LIMITS[key] = limit",
        "TABLE[key] = {'class': cls, 'most': limit}; LOG.append({'class': cls, 'most': limit})",
        "TABLE[key] = [cls, limit]; LOG.append([cls, limit])",
        "TABLE[key] = Spec(cls, limit); LOG.append(Row(cls, limit))",
        "TABLE[cls.__name__] = Row(cls, limit); LOG.append(Spec(cls, limit))",
        "TABLE[key] = types.SimpleNamespace(of=cls, most=limit)",
        "TABLE[cls.label] = cls, limit",
        "assert key not in TABLE; TABLE[key] = cls",
    ],
)
def test_a_class_is_listed_as_on_its_sender_and_replaces_no_other(tmp_path, statement):
    classes = """
        class Zipped(codecs_.Codec, key="zip", limit=9): label = "zip"
        class Packed(codecs_.Codec, key="pack"): label = "pack"
        sent = Zipped, Packed
        """
    assert_listed_alike(tmp_path, HOOKED.format(statement=statement), classes)


def test_a_hook_that_was_given_no_keywords_still_lists_the_class(tmp_path):
    statement = "TABLE[cls.__name__.lower()] = lambda: cls; LOG.append(len(LOG))"
    classes = "class Zipped(codecs_.Codec): pass\nsent = Zipped"
    assert_listed_alike(tmp_path, HOOKED.format(statement=statement), classes)


def test_a_class_whose_cell_has_been_run_again_replaces_no_other(tmp_path):
    (tmp_path / "codecs_.py").write_text(HOOKED.format(statement="TABLE[key] = cls"))
    sent = python(
        """
        import codecs_
        class Zipped(codecs_.Codec, key="zip"): pass
        earlier = Zipped
        class Zipped(codecs_.Codec, key="zip"): pass
        send(ip.dumps(earlier))
        """,
        files=[tmp_path],
    )
    check = "import codecs_; ip.loads(data); assert codecs_.TABLE == {'plain': codecs_.Plain}"
    python(check, data=sent, files=[tmp_path])


def test_flags_and_lists_of_names_reach_the_hook(tmp_path):
    library = """
TABLE = {}
class Codec:
    def __init_subclass__(cls, names=("plain",), abstract=False):
        if abstract:
            return
        for name in names:
            TABLE[name] = {"class": cls, "name": name}
def listing(): return repr(TABLE)
"""
    classes = """
        class Base(codecs_.Codec, abstract=True): pass
        class Zip(Base, names=["zip", "jar"]): pass
        sent = Zip
        """
    assert_listed_alike(tmp_path, library, classes)


def test_what_the_sender_has_since_done_with_an_entry_is_not_repeated(tmp_path):
    (tmp_path / "codecs_.py").write_text(
        HOOKED.format(statement="TABLE[key] = {'class': cls, 'token': None}; LOG.append(cls)")
    )
    sent = python(
        """
        import codecs_
        class Zipped(codecs_.Codec, key="zip"): pass
        codecs_.TABLE["zip"]["token"] = "secret"
        codecs_.LOG.clear()
        send(ip.dumps(Zipped))
        """,
        files=[tmp_path],
    )
    assert b"secret" not in sent
    python(
        """
        import codecs_
        Zipped = ip.loads(data)
        assert codecs_.TABLE["zip"] == {"class": Zipped, "token": None}
        assert codecs_.LOG == [codecs_.Plain, Zipped]
        """,
        data=sent,
        files=[tmp_path],
    )


def test_a_metaclass_lists_a_class_under_the_senders_keyword(tmp_path):
    library = """
class Meta(type):
    table = {}
    def __new__(meta, name, bases, namespace, **options):
        cls = super().__new__(meta, name, bases, namespace)
        meta.table[options.get("key", "plain")] = cls
        return cls
class Plain(metaclass=Meta): pass
def listing(): return repr(Meta.table)
"""
    assert_listed_alike(tmp_path, library, "class Zip(codecs_.Plain, key='zip'): pass\nsent = Zip")


STORE = """
ROWS, LIVE, COUNTS, KEYS, RECORDS = {}, {}, {}, {}, {}
class Model:
    def __init_subclass__(cls):
        name = cls.__name__
        ROWS[name], LIVE[name], COUNTS[name] = [], {}, [0, 0]
        RECORDS[name] = {"class": cls, "password": None}
        cls.has_key = name in KEYS
"""


def test_the_rest_of_a_table_neither_travels_nor_differs_from_what_the_hook_made(tmp_path):
    (tmp_path / "store.py").write_text(STORE)
    sent = python(
        """
        import store
        class User(store.Model): pass
        store.ROWS["User"] += [{"password": "secret"}] * 200
        store.LIVE["User"]["secret"] = User()
        store.COUNTS["User"][:] = 1, 1
        store.KEYS["User"] = store.RECORDS["User"]["password"] = "secret"
        send(ip.dumps(User))
        """,
        files=[tmp_path],
    )
    assert b"secret" not in sent
    python(
        """
        import store
        User = ip.loads(data)
        assert (store.ROWS, store.LIVE, store.KEYS) == ({"User": []}, {"User": {}}, {})
        assert store.COUNTS == {"User": [0, 0]}
        assert store.RECORDS == {"User": {"class": User, "password": None}}
        """,
        data=sent,
        files=[tmp_path],
    )


def test_a_table_that_a_hook_with_keywords_only_reads_stays_behind(tmp_path):
    statement = "TABLE[key] = cls; cls.has_key = key in LIMITS; CATALOGUE.add(key, None)"
    (tmp_path / "codecs_.py").write_text(HOOKED.format(statement=statement))
    sent = python(
        """
        import codecs_
        class Zipped(codecs_.Codec, key="zip"): pass
        codecs_.LIMITS["zip"] = codecs_.CATALOGUE._items["zip"] = "secret"
        send(ip.dumps(Zipped))
        """,
        files=[tmp_path],
    )
    assert b"zip" in sent
    assert b"secret" not in sent
