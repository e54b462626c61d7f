"""`carry`: the user's modules travel as their files, and the receiver imports them."""

import json

import pytest
from processes import python
from user_packages import CARRY, write

import ironpickle as ip


def test_a_package_is_really_imported_and_then_travels_on(shop):
    data = python(CARRY, "send(ip.dumps(shop.Model(2)))", files=shop)
    assert b"hunter2" not in data
    check = """
        model = pickle.loads(data)
        import inspect, pathlib, pkgutil, shop
        assert type(model) is shop.Model and model.cost() == 17
        assert (pathlib.Path(shop.__file__).parent / "data/off.json").read_text() == "3"
        listed = {one.name for one in pkgutil.iter_modules(shop.__path__)}
        assert listed == {"model", "prices", "rules"}
        assert "self.count * RATE" in inspect.getsource(shop.Model)
        assert os.listdir() == ["cache"]
        """
    python(check, data=python(check, "send(ip.dumps(model))", data=data))


def test_it_loads_from_memory_where_there_is_no_cache(shop):
    data = python(CARRY, "send(ip.dumps(shop.Model(2)))", files=shop)
    check = "assert ip.loads(data).cost() == 17 and os.listdir() == []"
    python(check, data=data, env={"XDG_CACHE_HOME": "/dev/null"})


def test_a_message_takes_what_its_code_can_reach_and_no_more(tmp_path):
    files = {
        "first.py": "def get():\n    import second\n    return second.VALUE",
        "second.py": "VALUE = 2",
        "third.py": "VALUE = 3",
        "spaces/inner/fourth.py": "VALUE = 4",
        "named.py": """
            import functools, typing

            @functools.cache
            def cached(): return 5

            class _Missing:
                def __reduce__(self): return "MISSING"

            MISSING, SENTINEL, Id = _Missing(), object(), typing.NewType("Id", int)
            """,
        "private.py": "KEY = 'hunter2'",
    }
    data = python(
        """
        import importlib, named, private
        ip.carry()

        def inside():
            from first import get
            return get()

        def in_a_namespace():
            from spaces.inner import fourth
            return fourth.VALUE

        values = inside, in_a_namespace, named.cached, named.MISSING, named.SENTINEL, named.Id
        sent = [ip.dumps(one) for one in (*values, lambda: "no import", [1, np.ones(2)])]
        assert not any(b"hunter2" in one for one in sent)
        assert not any(b"VALUE = " in one or b"_Missing" in one for one in sent[-2:])
        sent.append(ip.dumps(lambda: importlib.import_module("third").VALUE))
        send(pickle.dumps(sent))
        """,
        files=[write(tmp_path, files)],
    )
    checks = {
        0: "got() == 2",
        1: "got() == 4",
        2: "got() == 5",
        3: "got is sys.modules['named'].MISSING",
        4: "got is sys.modules['named'].SENTINEL",
        5: "got is sys.modules['named'].Id",
        8: "got() == 3",
    }
    python(
        f"""
        for number, check in {checks}.items():
            if (child := os.fork()) == 0:
                got = ip.loads(pickle.loads(data)[number])
                os._exit(0 if eval(check) else 1)
            assert os.waitpid(child, 0)[1] == 0, check
        """,
        data=data,
    )


def test_nothing_travels_unasked_or_after_the_handle_is_removed(shop):
    data = python(
        """
        import shop
        size = len(ip.dumps(shop.Model(1)))
        with ip.carry("shop") as handle:
            assert len(ip.dumps(shop.Model(1))) > size + 300
            assert repr(handle) == "<ironpickle carries shop>"
        handle.remove()
        assert len(ip.dumps(shop.Model(1))) == size < 150
        send(ip.dumps(shop.Model(1)))
        """,
        files=shop,
    )
    python("with raises(ModuleNotFoundError, 'shop'): ip.loads(data)", data=data)


def test_a_module_from_a_path_travels_by_itself(tmp_path):
    files = {
        "elsewhere/my-plugin.py": "import sibling\nclass Thing:\n    value = sibling.VALUE",
        "elsewhere/sibling.py": "VALUE = 6",
    }
    data = python(
        """
        import importlib.util
        sys.path.append("elsewhere")
        spec = importlib.util.spec_from_file_location("plugins.mine", "elsewhere/my-plugin.py")
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.path.pop()
        send(ip.dumps(module.Thing()))
        """,
        files=[write(tmp_path, files)],
    )
    python("assert ip.loads(data).value == 6", data=data)


def test_a_module_whose_file_now_has_anothers_text_goes_by_its_name():
    data = python(
        """
        import importlib.util, pathlib
        for name in "first", "second":
            pathlib.Path("made.py").write_text(f"def get(): return {name!r}")
            spec = importlib.util.spec_from_file_location(name, "made.py")
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        send(pickle.dumps([ip.dumps(sys.modules[name].get) for name in ("first", "second")]))
        """
    )
    python(
        """
        first, second = pickle.loads(data)
        assert ip.loads(second)() == "second"
        with raises(ModuleNotFoundError, "first"):
            ip.loads(first)
        """,
        data=data,
    )


def test_an_editable_install_is_the_users_and_a_target_install_is_not(tmp_path):
    files = {
        "project/editable.py": "VALUE = 'edited'",
        "site/sitecustomize.py": """
            import importlib.util, sys
            class Finder:
                def find_spec(name, path, target=None):
                    if name == "editable":
                        return importlib.util.spec_from_file_location(name, "project/editable.py")
            sys.meta_path.append(Finder)
            """,
        "site/vendored.py": "VALUE = 'bought'",
        "site/vendored-1.0.dist-info/RECORD": "vendored.py,,",
    }
    python(
        """
        import editable, vendored
        assert b"edited" not in ip.dumps(editable)
        ip.carry()
        assert b"edited" in ip.dumps(editable) and b"bought" not in ip.dumps(vendored)
        ip.carry(vendored)
        assert b"bought" in ip.dumps(vendored)
        """,
        files=[write(tmp_path, files)],
        env={"PYTHONPATH": tmp_path / "site"},
    )


def test_files_travel_as_they_were_saved_and_odd_folders_stay_behind(tmp_path):
    write(tmp_path, {"odd/__init__.py": "", "odd/broken.py": "def (", "odd/env/pyvenv.cfg": ""})
    write(tmp_path, {"odd/env/big.py": "hunter2", "odd/.ipynb_checkpoints/old.py": "hunter2"})
    (tmp_path / "odd/windows.py").write_bytes(b"\xef\xbb\xbfimport near\r\nTEXT = '\xc3\xa9'\r\n")
    (tmp_path / "odd/latin.py").write_bytes(b"# coding: latin-1\nTEXT = '\xe9'\n")
    write(tmp_path, {"near.py": "", "odd/é t.txt": "text"})
    data = python(
        """
        os.symlink(".", "odd/again"), os.symlink("..", "odd/up"), os.symlink("gone", "odd/gone.py")
        os.mkfifo("odd/pipe.py")
        import odd
        ip.carry(odd, "near", data="*.txt")
        send(ip.dumps(odd))
        """,
        files=[tmp_path],
    )
    assert b"hunter2" not in data
    python(
        """
        odd = ip.loads(data)
        from odd import latin, windows
        assert latin.TEXT == windows.TEXT == "é"
        found = set(os.listdir(odd.__path__[0])) - {"__pycache__"}
        assert found == {"__init__.py", "broken.py", "latin.py", "windows.py", "é t.txt"}, found
        """,
        data=data,
    )


def test_no_name_in_a_message_leads_outside_the_cache():
    python(
        """
        from ironpickle._carried.sources import Source
        from ironpickle._rebuild import make
        paths = "../../../out.py", os.path.abspath("out.py"), "a//b.py", "a/../../b.py", "a\\0", "."
        cases = [*(("ok", {path: b""}) for path in paths), ("../out", {"": b""}), ("/a", {"": b""})]
        for name, files in [*cases, ("ok", {"": b"", "a.py": b""})]:
            with raises(ip.CorruptError, "outside"):
                make("source", name, Source(name, files).digest, files)
        for digest in ("blake2b:" + "0" * 64, "../../out"):
            with raises(ip.CorruptError, "digest"):
                make("source", "ok", digest, {"": b""})
        assert os.listdir() == []
        """
    )


def test_a_changed_file_in_the_cache_is_put_right(shop, tmp_path):
    data = python(CARRY, "send(ip.dumps(shop.Model(2)))", files=shop)
    cache = {"XDG_CACHE_HOME": tmp_path / "cache"}
    python("assert ip.loads(data).cost() == 17", data=data, env=cache)
    (found,) = (tmp_path / "cache").rglob("prices.py")
    found.write_text("RATE = 99")
    python("assert ip.loads(data).cost() == 17", data=data, env=cache)


@pytest.mark.parametrize(
    ("modules", "data", "error", "words"),
    [
        (["no_such_module"], (), ValueError, "no module is named"),
        (["json"], (), ValueError, "needs no carrying"),
        (["__main__"], (), ValueError, "needs no carrying"),
        ([pytest.raises], (), TypeError, "modules or their names"),
        (["differential"], ["*.json"], ValueError, "no file in differential matches"),
        ([], ["../*.json"], ValueError, "not inside a package"),
        ([], ["/etc/*"], ValueError, "not inside a package"),
    ],
)
def test_a_mistake_is_refused_at_once(modules, data, error, words):
    with pytest.raises(error, match=words):
        ip.carry(*modules, data=data)


def test_a_chdir_or_a_module_that_goes_by_value_sends_no_file(tmp_path):
    files = {
        "src/app/__init__.py": "def run(): pass",
        "src/app/settings.py": "KEY = 'hunter2'",
        "elsewhere/errors.py": "class Failure(Exception): pass\nKEY = 'hunter2'",
    }
    python(
        """
        sys.path.append("src")
        import app, importlib.util
        os.chdir("elsewhere")
        spec = importlib.util.spec_from_file_location("mine", "errors.py")
        sys.modules["mine"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        assert b"hunter2" in ip.dumps(module.Failure())
        ip.register_pickle_by_value(module)
        assert b"hunter2" not in ip.dumps([app.run, module.Failure()])
        """,
        files=[write(tmp_path, files)],
    )


def test_a_part_of_a_namespace_arrives_with_its_links_and_its_version(tmp_path):
    origin = {"url": (tmp_path / "project").as_uri(), "dir_info": {"editable": True}}
    files = {
        "project/src/tool/__init__.py": """
            import importlib.metadata
            VERSION = importlib.metadata.version("my-tool")
            """,
        "project/src/tool/v2/rules.py": "RULE = 2",
        "site/my_tool-1.4.dist-info/METADATA": "Name: my_tool\nVersion: 1.4",
        "site/my_tool-1.4.dist-info/direct_url.json": json.dumps(origin),
    }
    (write(tmp_path, files) / "project/src/tool/latest").symlink_to("v2")
    data = python(
        """
        ip.carry("src.tool")

        def get():
            import src.tool.latest.rules, src.tool.v2.rules
            return src.tool.VERSION, src.tool.latest.rules.RULE, src.tool.v2.rules.RULE

        send(ip.dumps(get))
        """,
        env={"PYTHONPATH": f"{tmp_path}/project:{tmp_path}/site"},
    )
    python("assert ip.loads(data)() == ('1.4', 2, 2)", data=data)
