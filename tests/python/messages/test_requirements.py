"""A receiver learns all that it lacks at once, and is warned of other versions."""

import pickle
import shlex
import sys

import pytest
from processes import output_of, python
from sites import THING, Site, seeing

import ironpickle as ip

NAMES = "alpha 1.2.3, Beta-Tools 2.0+cpu, corp-gamma 0.9rc1"
INSTALL = "pip install alpha==1.2.3 Beta-Tools==2.0 corp-gamma==0.9rc1"

# Each form of one value, whose load first makes the folder "ran".
SENDER = """
    import io, pathlib, alpha, beta, corp.gamma

    class Runs:
        def __reduce__(self):
            return os.makedirs, ("ran", 0o777, True)

    class First:
        early = Runs(), alpha.Thing
        def method(self): return 1

    bare = [Runs(), alpha.Thing(), beta.Thing, corp.gamma.Thing()]
    value = [Runs(), First(), lambda: beta.Thing, corp.gamma.Thing()]

    def hosted(value):
        ip.Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()

    ip.save(value, "file.ipk")
    forms = {
        "container": ip.dumps(value),
        "container 0": ip.dumps(value, 0),
        "container hosted": hosted(value),
        "container wrapped": pickle.dumps(ip.wrap(value)),
        "bare": ip.dumps(bare),
        "bare 0": ip.dumps(bare, 0),
        "bare large": ip.dumps([*bare, list(range(99_999)), bytes(2 << 20)]),
        "bare long": ip.dumps([*bare, list(range(99_999))]),
        "bare hosted": hosted(bare),
        "encoded": ip.Encoder().dumps(value),
        "encoded bare": ip.Encoder().dumps(bare),
        "file": pathlib.Path("file.ipk").read_bytes(),
    }
    """
RECEIVER = """
    import io, pathlib, warnings

    def routes():
        for name, form in pickle.loads(data).items():
            if name == "file":
                pathlib.Path("file.ipk").write_bytes(form)
                yield lambda: ip.restore("file.ipk", trust=True)
                continue
            yield lambda: ip.Decoder().loads(form)
            if not name.startswith("encoded"):
                yield lambda: ip.loads(form)
                yield lambda: ip.loads(memoryview(form))
                yield lambda: ip.loads(form, device="cpu")
                yield lambda: ip.load(io.BytesIO(form))
            if name.startswith("container"):
                yield lambda: pickle.loads(form)
    """


def site_with(folder, alpha="1.2.3", beta="2.0+cpu", gamma="0.9rc1"):
    site = Site(folder).install("alpha", alpha, "alpha").install("Beta-Tools", beta, "beta")
    return site.install("corp-gamma", gamma, "corp.gamma")


@pytest.fixture(scope="module")
def senders(tmp_path_factory):
    return site_with(tmp_path_factory.mktemp("sender")).install("corp-other", "5", "corp.other")


@pytest.fixture(scope="module")
def forms(senders):
    return python(SENDER, "send(pickle.dumps(forms))", env=seeing(senders))


def test_each_route_names_all_missing_distributions_before_anything_runs(forms, tmp_path):
    python(
        RECEIVER,
        f"""
        for load in routes():
            for kind in (ip.LoadError, ModuleNotFoundError):
                with raises(kind, {NAMES!r}, {INSTALL!r}):
                    load()
            assert not os.path.exists("ran")
        """,
        data=forms,
        env=seeing(Site(tmp_path).install("corp-other", "5", "corp.other")),
    )


def test_a_shared_value_names_its_missing_distributions(senders):
    receiver = """if True:
        import os, pickle, sys, ironpickle
        try:
            pickle.loads(sys.stdin.buffer.read()).get()
        except ModuleNotFoundError as error:
            print(error.name, os.path.exists("ran"), error)
        """
    printed = python(
        SENDER,
        f"""
        import shutil, subprocess
        shutil.rmtree("ran", ignore_errors=True)
        os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(os.pathsep)[2]
        subprocess.run([sys.executable, "-c", {receiver!r}], input=ip.dumps(ip.share(value)))
        """,
        env=seeing(senders),
    ).decode()
    assert printed.startswith("alpha False")
    assert printed.endswith(f"{INSTALL}\n")


def test_a_decoder_loads_a_refused_message_once_the_distributions_are_there(senders):
    messages = python(
        SENDER,
        "send(pickle.dumps([*map(ip.Encoder().dumps, [lambda: 1, value, value])]))",
        env=seeing(senders),
    )
    python(
        f"""
        first, second, third = pickle.loads(data)
        decoder = ip.Decoder()
        decoder.loads(first)
        with raises(ModuleNotFoundError, {INSTALL!r}):
            decoder.loads(second)
        sys.path.append({str(senders.path)!r})
        assert decoder.loads(second)[1].method() == decoder.loads(third)[1].method() == 1
        """,
        data=messages,
    )


def test_whatever_provides_the_modules_will_do(forms, tmp_path):
    """Another distribution, a checkout with no metadata, and a namespace in two folders."""
    site = Site(tmp_path).install("fork-of-alpha", "77.0", "alpha")
    site.install("corp-other", "5", "corp.other")
    checkout = Site(tmp_path, "checkout").write({"beta.py": THING, "corp/gamma.py": THING})
    python(
        RECEIVER,
        """
        warnings.simplefilter("error")
        assert [type(load()[3]).__module__ for load in routes()] == ["corp.gamma"] * 52
        """,
        data=forms,
        env=seeing(site, checkout),
    )


def test_a_copy_that_another_distribution_brings_will_do(forms, tmp_path):
    opens = f"import sys; sys.path.append(__path__[0] + '/vendor')\n{THING}"
    files = {"alpha/__init__.py": opens, "alpha/vendor/beta/__init__.py": THING}
    site = Site(tmp_path).install("alpha", "1.2.3", files=files).write({"corp/gamma.py": THING})
    python(
        "assert len(ip.loads(pickle.loads(data)['container'])) == 4", data=forms, env=seeing(site)
    )


def test_a_bare_message_still_loads_where_ironpickle_is_absent(forms, senders):
    program = f"""if True:
        import pickle, sys
        sys.path.append({str(senders.path)!r})
        for name, form in pickle.loads(sys.stdin.buffer.read()).items():
            if name.startswith("bare"):
                print(type(pickle.loads(form)[1]).__module__, "ironpickle" in sys.modules)
        """
    assert output_of([sys.executable, "-S", "-I", "-c", program], forms) == b"alpha False\n" * 5


def test_another_minor_version_warns_once_at_the_users_line(forms, tmp_path):
    python(
        RECEIVER,
        """
        warnings.simplefilter("error")
        for load in routes():
            with raises(ip.VersionWarning, "alpha 1.2.3", "alpha 1.3.0", "install alpha==1.2.3"):
                load()
        assert not os.path.exists("ran") and "alpha" not in sys.modules

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            lines = [load.__code__.co_firstlineno for load in routes() if load()]
        assert [(one.category, one.filename, one.lineno) for one in caught] == [
            (ip.VersionWarning, "<string>", lines[0])
        ] * 2
        assert "0.9rc1, and this process has corp-gamma-cpu 1.9" in str(caught[1].message)
        """,
        data=forms,
        env=seeing(
            Site(tmp_path)
            .install("alpha", "1.3.0", "alpha")
            .install("beta_tools", "2.00.7", "beta")
            .install("corp-gamma-cpu", "1.9", "corp.gamma")
        ),
    )


def test_what_the_load_can_do_without_stops_no_load(senders, tmp_path):
    library = """
        FACTOR = 3
        def make():
            return lambda x: FACTOR * x
        """
    extra = Site(tmp_path / "sender").install("maker", "1.0", files={"maker.py": library})
    extra.install("host", "1.0", "host").install("host-plugin", "1.0", "host.plugin")
    sent = python(
        """
        import alpha, beta, host.plugin, maker

        def inside():
            import corp.gamma
        class Annotated:
            if sys.version_info >= (3, 14):
                field: alpha.Thing
            size = 2
        def likely(name="plugin"): return getattr(host, name, None)
        try:
            raise ValueError("outer") from type("Failure", (Exception,), {})(beta.Thing())
        except ValueError as error:
            value = inside, Annotated, likely, maker.make(), error
        report = ip.explain(value)
        assert report.requires == {"host": "1.0"}
        assert report.optional.keys() - {"alpha"} == {"Beta-Tools", "corp-gamma", "maker"}
        send(ip.dumps(value))
        """,
        env=seeing(senders, extra),
    )
    python(
        """
        inside, annotated, likely, made, error = ip.loads(data)
        assert (annotated.size, likely(), made(2), str(error)) == (2, None, 6, "outer")
        """,
        data=sent,
        env=seeing(Site(tmp_path / "receiver").install("host", "1.0", "host")),
    )


def test_whatever_goes_by_its_name_requires_its_distribution(tmp_path):
    library = """
        import functools, threading

        class Marker:
            def __reduce__(self): return "MARKER"
        MARKER, LOCK = Marker(), threading.Lock()

        @functools.cache
        def cached(): pass

        def make():
            return lambda: cached()
        """
    python(
        """
        import msgspec.json, scipy.special, named
        for value in (named.MARKER, named.cached, named.make(), named.LOCK):
            report = ip.explain([len, value])
            assert report.requires | report.optional == {"named": "1.0"}, value
            assert bool(report.requires) is (value is not named.LOCK), value
        assert list(ip.explain([len, msgspec.json.encode]).requires) == ["msgspec"]
        assert list(ip.explain([np.add, scipy.special.erf]).requires) == ["numpy", "scipy"]

        ip.register(named.Marker, lambda marker: (str, ("replaced",)))
        assert ip.explain(named.MARKER).requires == {}
        """,
        env=seeing(Site(tmp_path).install("named", "1.0", files={"named.py": library})),
    )


def test_a_carried_package_requires_what_its_import_would_import(senders, tmp_path):
    files = {
        "shop/__init__.py": "open('ran', 'w'); import alpha; from . import model",
        "shop/model.py": """
            from corp import gamma
            try:
                import beta
            except ImportError:
                beta = None
            """,
        "shop/unused.py": "from corp import other",
    }
    sent = python(
        """
        import shop
        ip.carry(shop)
        assert ip.explain(shop).optional == {"Beta-Tools": "2.0+cpu", "corp-other": "5"}
        send(ip.dumps(shop))
        """,
        env=seeing(senders, Site(tmp_path, "project").write(files)),
    )
    enough = Site(tmp_path).install("alpha", "1.2", "alpha").write({"corp/gamma.py": ""})
    python(
        f"""
        with raises(ModuleNotFoundError, "pip install alpha==1.2.3 corp-gamma==0.9rc1"):
            pickle.loads(data)
        assert not os.path.exists("ran")
        sys.path.append({str(enough.path)!r})
        assert pickle.loads(data).model.beta is None and os.path.exists("ran")
        """,
        data=sent,
    )


def test_a_module_of_no_distribution_is_answered_with_carry(senders, tmp_path):
    own = Site(tmp_path, "project").write(
        {
            "mine/__init__.py": "",
            "mine/part.py": THING,
            "other.py": THING,
            "mine.egg-info/PKG-INFO": "Name: mine\nVersion: 1.0\n",
            "mine.egg-info/top_level.txt": "mine\n",
        }
    )
    sent = python(
        f"""
        import alpha, mine.part, other
        class Finds:
            def __reduce__(self):
                return exec, ("import sys; sys.path.append({str(own.path)!r})",)
        both = [mine.part.Thing, other.Thing]
        values = both, [*both, lambda: 0], [*both, alpha.Thing], [Finds(), *both]
        send(pickle.dumps([ip.dumps(one) for one in values]))
        """,
        env=seeing(senders, own),
    )
    python(
        """
        bare, container, mixed, finds = pickle.loads(data)
        for message in (bare, container, mixed):
            with raises(ModuleNotFoundError, "'mine', 'other'", "ironpickle.carry(mine, other)"):
                ip.loads(message)
        with raises(ip.LoadError, "pip install alpha==1.2.3\\n"):
            ip.loads(mixed)
        assert ip.loads(finds)[1].__module__ == "mine.part"
        """,
        data=sent,
    )


def test_a_submodule_that_this_version_lacks_names_the_senders(tmp_path):
    new = Site(tmp_path / "new").install("alpha", "1.0.2", "alpha", "alpha.later")
    sent = python("import alpha.later; send(ip.dumps(alpha.later.Thing))", env=seeing(new))
    python(
        """
        with raises(ModuleNotFoundError, "'alpha.later'", "pip install alpha==1.0.2"):
            ip.loads(data)
        """,
        data=sent,
        env=seeing(Site(tmp_path / "old").install("alpha", "1.0.1", "alpha")),
    )


def test_each_layout_of_metadata_is_found_without_importlib_metadata(tmp_path):
    site = Site(tmp_path).install("unlike", "1!2.0", files={"single.py": THING})
    site.install("größe", "1.0", "odd").install("wide", "1 or 2", "größe")
    site.write(
        {
            "debian/__init__.py": THING,
            "python_debian-3.egg-info/PKG-INFO": "Name: python-debian\nVersion: 3\n\nName: text",
            "python_debian-3.egg-info/top_level.txt": "debian\n",
            "flat.py": THING,
            "flat-4-py3.11.egg-info": "Name: flat\nVersion: 4\n",
            "unlisted.py": THING,
        }
    )
    target = Site(tmp_path, "target").install("aside", "5.0", "aside")
    python(
        """
        import aside, debian, flat, größe, odd, single, unlisted
        before = set(sys.modules)
        value = [one.Thing for one in (aside, debian, flat, größe, odd, single, unlisted)]
        assert ip.loads(ip.dumps(value)) == value
        report = ip.explain(value)
        assert report.requires == {
            "aside": "5.0", "flat": "4", "python-debian": "3", "unlike": "1!2.0", "wide": "1"
        }
        assert report.own_modules == {"odd": True, "unlisted": True}
        assert "importlib.metadata" not in set(sys.modules) - before
        """,
        env=seeing(site, target),
    )


def test_a_worker_passes_a_class_on_in_the_senders_bytes(senders):
    sent = python(
        """
        import alpha, beta
        class Model(alpha.Thing):
            def run(self): return beta.Thing()
        send(ip.dumps(Model))
        """,
        env=seeing(senders),
    )
    assert b"Beta-Tools" in sent
    assert python("send(ip.dumps(ip.loads(data)))", data=sent, env=seeing(senders)) == sent


def test_values_that_need_only_the_standard_library_name_nothing():
    for value in ({"a": [1]}, pickle.PickleError("text"), shlex.join, ip.Encoder):
        assert ip.dumps(value).partition(b"\n0")[2].count(b"V\\u0021") == 0
    assert ip.dumps(pytest.approx).count(b"V\\u0021 _pytest:pytest:") == 1


def test_a_librarys_own_account_of_a_missing_module_is_kept():
    raising = b"cbuiltins\nexec\n(Vraise ModuleNotFoundError('get the extra')\ntR."
    with pytest.raises(ip.LoadError, match=r"cannot import: get the extra$"):
        ip.loads(raising)


def test_a_text_that_looks_like_requirements_is_only_a_text():
    for text in ("! absent:absent:1", "\\u0021 absent:absent:1"):
        assert ip.loads(ip.dumps(text, 0)) == text
