"""Which version of a carried module a receiver runs."""

import pickle

import pytest
from processes import python
from user_packages import CARRY, EDIT, write

VERSIONS = """
    import shop, till
    ip.carry(data="data")

    class Doubled(shop.Model):
        def cost(self):
            import shop.prices
            return 2 * super().cost(), shop.prices.RATE

    def version():
        return dumps((Doubled(1), lambda: till.rate()))

    sent = [version(), version()]
    edit("shop/prices.py", "10", "20")
    sent += [version(), version()]
    edit("shop/data/off.json", "3", "4")
    sent += [version()]
    send(pickle.dumps(sent))
"""


@pytest.mark.parametrize("has_own", [False, True], ids=["bare", "with the old files"])
@pytest.mark.parametrize("route", ["ip.dumps", "ip.Encoder().dumps"])
def test_an_edit_reaches_a_worker_that_has_the_old_version(shop, route, has_own):
    write(shop[0], {"till.py": "from shop.prices import RATE\ndef rate(): return RATE"})
    sent = pickle.loads(python(EDIT, f"dumps = {route}", VERSIONS, files=shop))
    repeats = [b"RATE = " in one for one in sent]
    assert repeats == ([True] * 5 if route == "ip.dumps" else [True, False, True, False, True])
    python(
        "import shop, till; before = shop" * has_own,
        f"""
        loads, found = ip.Decoder().loads, []
        for message in pickle.loads(data):
            model, rate = loads(message)
            assert isinstance(model, sys.modules["shop"].Model)
            if {has_own} and len(found) < 2:
                assert sys.modules["shop"] is before
            found.append((*model.cost(), rate()))
        assert found == [(14, 10, 10)] * 2 + [(34, 20, 20)] * 2 + [(32, 20, 20)], found
        """,
        data=pickle.dumps(sent),
        files=shop * has_own,
    )


def test_a_decoder_gets_its_own_version_back_after_another_senders(shop):
    data = python(
        EDIT,
        CARRY,
        """
        class Reader:
            def rate(self):
                from shop.prices import RATE
                return RATE
        encoder = ip.Encoder()
        sent = [encoder.dumps(Reader), encoder.dumps(Reader)]
        edit("shop/prices.py", "10", "20")
        send(pickle.dumps([*sent, ip.dumps(shop)]))
        """,
        files=shop,
    )
    python(
        """
        (first, again, other), decoder = pickle.loads(data), ip.Decoder()
        assert [decoder.loads(one)().rate() for one in (first, again)] == [10, 10]
        assert ip.loads(other).prices.RATE == 20
        assert decoder.loads(again)().rate() == 10
        """,
        data=data,
    )


def test_a_senders_own_modules_stay_when_an_old_version_comes_back(shop):
    python(
        EDIT,
        CARRY,
        """
        old = ip.dumps(shop.Model(1))
        edit("shop/prices.py", "10", "200", shop.prices, shop.model, shop)
        assert ip.loads(old).cost() == 197 and sys.modules["shop"] is shop
        """,
        files=shop,
    )


def test_a_file_needs_trust_and_can_load_into_the_local_version(shop, tmp_path):
    python(CARRY, f"ip.save(shop.Model(1), {str(tmp_path / 'model.ipk')!r})", files=shop)
    write(shop[0], {"shop/prices.py": "RATE = 50"})
    python(
        """
        with raises(ip.TrustError, "shop"):
            ip.restore("model.ipk")
        assert "shop" not in sys.modules and not os.path.exists("cache/ironpickle/sources")
        for is_local, cost in (True, 47), (False, 7), (True, 47):
            assert ip.restore("model.ipk", trust=True, prefer_local_plugins=is_local).cost() == cost
        ip.carry("shop")
        assert ip.restore("model.ipk", trust=True).cost() == 47
        """,
        files=[*shop, tmp_path / "model.ipk"],
    )


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_pool_on_the_same_disk_keeps_its_classes_until_an_edit(shop, method):
    main = f"""
        import importlib, multiprocessing, pathlib, shop, ironpickle as ip
        ip.carry(data=["**/*.json"])

        def check(model):
            return isinstance(model, shop.Model), model.cost()

        if __name__ == "__main__":
            ip.install()
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                assert pool.apply(check, [shop.Model(1)]) == (True, 7)
                pathlib.Path("shop/prices.py").write_text("RATE = 20")
                assert pool.apply(check, [shop.Model(1)]) == (True, 17)
                assert type(pool.apply(shop.Model, [1])) is shop.Model
        """
    write(shop[0], {"main.py": main})
    python("import subprocess; subprocess.run([sys.executable, 'main.py'], check=True)", files=shop)


@pytest.mark.parametrize(
    "change", ['"shop/model.py", "- off()", "+ off()"', '"shop/prices.py", "10", "16.0"']
)
def test_a_child_that_was_forked_between_an_edit_and_its_reload_runs_the_edit(shop, change):
    python(
        EDIT,
        CARRY,
        f"""
        import multiprocessing
        ip.install()
        edit({change})
        with multiprocessing.get_context("fork").Pool(1) as pool:
            importlib.reload(shop.prices), importlib.reload(shop.model)
            assert pool.apply(shop.model.Model(1).cost) == 13
        """,
        files=shop,
    )


def test_a_pools_own_functions_follow_each_edit_and_its_results_replace_nothing(shop):
    python(
        EDIT,
        CARRY,
        """
        import multiprocessing
        ip.install()

        def build():
            return shop.Model(1), shop.prices.RATE

        with multiprocessing.get_context("fork").Pool(1) as pool:
            for old, new in ("10", "10"), ("10", "200"), ("200", "3000"):
                if old != new:
                    edit("shop/prices.py", old, new, shop.prices, shop.model, shop)
                model, rate = pool.apply(build)
                assert rate == shop.prices.RATE == int(new)
                assert type(model) is shop.Model and sys.modules["shop"] is shop
        """,
        files=shop,
    )


def test_a_forked_childs_result_leaves_the_parents_module_from_a_path_alone():
    python(
        """
        import importlib.util, multiprocessing, pathlib
        ip.install()
        pathlib.Path("record.txt.py").write_text("class Record: pass\\nTABLE = {}")
        spec = importlib.util.spec_from_file_location("records", "record.txt.py")
        sys.modules["records"] = records = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(records)
        records.TABLE["a"] = 1

        def build(record):
            return records.Record(), isinstance(record, records.Record | None), records.TABLE

        with multiprocessing.get_context("fork").Pool(1) as pool:
            for given in None, records.Record():
                record, *rest = pool.apply(build, [given])
                assert type(record) is records.Record and rest == [True, {"a": 1}]
        """
    )


@pytest.mark.parametrize("user", ["a_user", "z_user"])
def test_an_edit_reaches_the_workers_own_module_that_has_imported_the_old_one(shop, user):
    write(shop[0], {f"{user}.py": "from shop.prices import RATE\ndef rate(): return RATE"})
    change = f"edit('shop/prices.py', '10', '20'); import {user}; ip.carry()"
    data = python(EDIT, change, f"send(ip.dumps({user}.rate))", files=shop)
    python(f"import {user}; assert ip.loads(data)() == 20", data=data, files=shop)


def test_a_shared_value_does_not_bring_the_old_version_back(shop):
    python(
        EDIT,
        CARRY,
        """
        import multiprocessing
        ip.install()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            shared = ip.share(shop.Model(1))
            edit("shop/prices.py", "10", "200", shop.prices, shop.model, shop)
            assert pool.apply(lambda: (shop.__name__, shared.get().cost())) == ("shop", 197)
        """,
        files=shop,
    )
