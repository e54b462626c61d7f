"""The decorators and proxies of wrapt."""

import functools

import pytest
from processes import python

DOUBLED = """
import wrapt
@wrapt.decorator
def doubled(wrapped, instance, args, kwargs):
    return 2 * wrapped(*args, **kwargs)
"""


def test_decorated_functions_methods_and_classes_travel():
    sent = python(
        DOUBLED,
        """
        @doubled
        def power(n):
            "Two to the power of one more"
            return power(n - 1) if n else 1
        class Shop:
            stock = 3
            @doubled
            def count(self): return self.stock
            @doubled
            @classmethod
            def name(cls): return cls.__name__
            @wrapt.synchronized
            def locked(self): return 1
        @wrapt.decorator(adapter=lambda other: None)
        def adapted(wrapped, instance, args, kwargs): return wrapped(*args)
        @adapted
        class Box:
            def __init__(self, size): self.size = size
        send(ip.dumps((power, Shop(), Shop().count, doubled, Box)))
        """,
    )
    python(
        """
        power, shop, count, doubled, Box = pickle.loads(data)
        assert power(3) == 16 and power.__doc__ == "Two to the power of one more"
        assert (shop.count(), shop.name(), shop.locked(), count()) == (6, "ShopShop", 1, 6)
        assert doubled(len)("abc") == 6 and Box(2).size == 2
        """,
        data=sent,
    )


def test_a_proxy_keeps_its_own_attributes_apart_from_its_targets():
    sent = python("""
        import wrapt
        class Counted(wrapt.ObjectProxy):
            def __init__(self, target, start):
                super().__init__(target)
                self._self_reads, self._self_me = start, self
            def __getitem__(self, index):
                self._self_reads += 1
                return self.__wrapped__[index]
        rows = [1, 2]
        partial = wrapt.PartialCallableObjectProxy(int, "11", base=2)
        others = wrapt.ObjectProxy(np.arange(3)), wrapt.AutoObjectProxy(len), partial
        send(ip.dumps((Counted(rows, 5), rows, *others)))
        """)
    python(
        """
        counted, rows, array, length, partial = pickle.loads(data)
        assert counted.__wrapped__ is rows and counted._self_me is counted
        assert (counted[1], counted._self_reads) == (2, 6)
        assert (array.sum(), length("ab"), partial()) == (3, 2, 3)
        """,
        data=sent,
    )


@pytest.mark.parametrize("uncompiled", ["", "1"], ids=["compiled", "python"])
def test_what_a_module_has_decorated_is_the_receivers_own(uncompiled, tmp_path):
    run = functools.partial(python, files=[tmp_path], env={"WRAPT_DISABLE_EXTENSIONS": uncompiled})
    (tmp_path / "shop.py").write_text(
        f"{DOUBLED}\n@doubled\ndef price(): return 1\n"
        "class Till:\n  @doubled\n  def total(self): return 2\n"
    )
    sent = run(
        "import shop", "send(ip.dumps((shop.price, shop.Till().total, shop.doubled(lambda: 4))))"
    )
    run(
        """
        import shop
        price, total, mine = pickle.loads(data)
        assert price is shop.price and total._self_parent is vars(shop.Till)["total"]
        assert (total(), mine()) == (4, 8)
        """,
        data=sent,
    )
