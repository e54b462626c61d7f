"""Instances that share one `__dict__`."""

from processes import python

LIBRARY = """
class Shared:
    _shared_state = {}
    def __init__(self):
        self.__dict__ = self._shared_state

class JoinsWhenMade:
    _shared_state = {}
    def __new__(cls):
        made = super().__new__(cls)
        made.__dict__ = cls._shared_state
        return made

class Restores:
    _shared_state = {}
    def __setstate__(self, state):
        vars(self).update(state, restored=True)
"""


def test_copies_share_with_each_other_unless_their_class_says_how_they_load(tmp_path):
    (tmp_path / "library.py").write_text(LIBRARY)
    sent = python(
        """
        from library import *
        joined, restores = JoinsWhenMade(), Restores()
        joined.x = restores.x = 1
        send(ip.dumps((Shared(), Shared(), joined, restores)))
        """,
        files=[tmp_path],
    )
    python(
        """
        from library import *
        first, second, joined, restores = ip.loads(ip.dumps(ip.loads(data)))
        first.x = joined.y = 2
        assert second.x == 2 and vars(Shared()) == {}
        assert vars(JoinsWhenMade()) == {"x": 1, "y": 2} and restores.restored
        """,
        data=sent,
        files=[tmp_path],
    )
