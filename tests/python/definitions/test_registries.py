"""Hooks that list their classes in a table."""

import pytest
from processes import python

HOOKED = """
import collections, weakref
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
        "enter(key, cls); CATALOGUE.add(key, cls); cls.known[key] = cls",
        "TABLE[key] = {'class': cls, 'limit': limit}; LOG.append((cls.__name__, key))",
        "TABLE[key] = lambda: cls",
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
