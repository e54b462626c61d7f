"""Each release is built from its commit. What it built and wrote then meets today's library."""

import re

import pytest
from processes import output_of, python
from releases import LIBRARY, check, on_library
from toolchain import EXAMPLES, IRONPICKLE, PREFIX, SOURCES, Toolchain

pytestmark = pytest.mark.slow


def exported(package):
    """Maps the mangled name of each symbol that the library defines to its type and its name."""
    listing = ["nm", "--dynamic", "--defined-only", "--no-sort", package / "lib" / LIBRARY]
    mangled, readable = (
        [line.split(maxsplit=2) for line in check(*listing, *flags, text=True).splitlines()]
        for flags in ([], ["--demangle"])
    )
    return {one[2]: (one[1], other[2]) for one, other in zip(mangled, readable, strict=True)}


def public_symbols(package):
    """Maps the mangled name of each symbol that the public headers name to its readable name."""
    headers = (package / "include/ironpickle").rglob("*.hpp")
    words = {word for header in headers for word in re.findall(r"\w+", header.read_text())}

    def is_public(kind, name):
        # A weak function is inline or a template, so a program that calls it has its own copy.
        if kind == "W":
            return False
        scopes = re.search(r"ironpickle::([\w:~]+)", name)[1]
        # The headers name a few classes of `internal`, but none of their members.
        return not scopes.startswith("internal::") and set(re.findall(r"\w+", scopes)) <= words

    return {key: name for key, (kind, name) in exported(package).items() if is_public(kind, name)}


def test_each_symbol_that_its_headers_name_is_still_exported(release):
    promised, today = public_symbols(release.site / "ironpickle"), exported(PREFIX)
    assert "vtable for ironpickle::Layer" in promised.values()
    assert any(name.startswith("ironpickle::load_plugin(") for name in promised.values())
    assert [name for symbol, name in promised.items() if symbol not in today] == []


@pytest.mark.parametrize("what", ["model", "class"])
def test_its_messages_load_in_todays_host(old, what, tmp_path):
    sent = output_of([old / "courier", f"send-{what}", old / "liblayers.so", tmp_path / what])
    digest, output = sent.decode().split("\n", 1)
    received = output_of([EXAMPLES / "courier", f"run-{what}", tmp_path / what, digest])
    assert received.decode() == output


@pytest.mark.parametrize("what", ["model", "class"])
def test_its_host_and_its_plugin_run_unchanged_on_todays_library(release, old, what, tmp_path):
    send = [old / "courier", f"send-{what}", old / "liblayers.so"]
    then = on_library(release.site / "ironpickle", *send, tmp_path / "then")
    now = on_library(PREFIX, *send, tmp_path / "now")
    assert now == then
    digest, output = now.split("\n", 1)
    for message in (tmp_path / "then", tmp_path / "now"):
        assert on_library(PREFIX, old / "courier", f"run-{what}", message, digest) == output


def built_against(release):
    package = release.site / "ironpickle"
    return [f"-isystem{package}/include", package / "lib" / LIBRARY]


def test_the_options_of_its_host_mean_the_same_to_todays_library(release, old, tmp_path):
    host = Toolchain().run(tmp_path / "host", "options.cpp", *built_against(release))
    assert on_library(PREFIX, host, files=[old / "liblayers.so"])


def test_its_library_copies_its_own_options_in_a_host_that_exports_larger_ones(
    release, old, tmp_path
):
    exporting = Toolchain(visibility="default")
    library = exporting.library(
        tmp_path / "libold.so", "options.cpp", "-DAS_LIBRARY", *built_against(release)
    )
    link = ["-rdynamic", "-Wl,--no-as-needed", library, *IRONPICKLE]
    host = exporting.run(tmp_path / "host", "options.cpp", *link)
    today, then = map(int, on_library(PREFIX, host, files=[old / "liblayers.so"]).split())
    assert today >= then


def test_its_plugin_takes_a_python_subclass_today(old):
    data = python(
        """
        layers = ip.load_plugin("liblayers.so")
        class Negated(layers.Activation):
            def forward(self, x):
                return -super().forward(x)
        send(ip.dumps(layers.Residual(Negated("relu"))))
        """,
        files=[old / "liblayers.so"],
    )
    python("assert ip.loads(data)(np.float32([-1, 2])).tolist() == [-1, 0]", data=data)


def test_its_plugin_may_leave_out_a_base_and_has_its_containers_edited_today(release, tmp_path):
    (tmp_path / "old.cpp").write_text("""
        #include "tables.cpp"
        struct Forgetful : Entry { int x = 0; };
        IRONPICKLE_TYPE(Forgetful, "Forgetful", field("x", &Forgetful::x),
                        field("y", &Forgetful::x));
    """)
    flags = [f"-I{SOURCES}", *built_against(release)]
    plugin = Toolchain().library(tmp_path / "libold.so", tmp_path / "old.cpp", *flags)
    data = python(
        """
        old = ip.load_plugin("libold.so")
        table = old.Table(vector=[old.Entry(4)], map={1: old.Entry(5), 2: old.Entry(6)})
        table.bits = [True]
        table.warm()
        table.vector.insert(0, old.Entry(7))
        table.bits.append(False)
        table.map.update({2: old.Entry(8), 3: old.Entry(9)})
        del table.map[3]
        assert table.warm() == [7, 8]
        send(ip.dumps((table, old.Forgetful(x=3))))
        """,
        files=[plugin],
    )
    python(
        """
        table, forgetful = ip.loads(data)
        assert (list(table.map), table.vector[1].key, table.bits) == ([1, 2], 4, [True, False])
        assert forgetful.y == 3
        """,
        data=data,
    )


def test_what_its_python_package_stores_loads_today(release):
    data = python(
        """
        layers = ip.compile_plugin(data.decode())
        class Shifted(layers.Linear):
            def forward(self, x):
                return super().forward(x) + self.shift
        model, x = layers.Sequential([Shifted(2, 2)]), np.float32([1, 2])
        model.layers[0].shift = np.float32([3, 4])
        model.register_forward_hook(lambda layer, x, y: -y)
        messages = [dumps((model, x, model(x))) for dumps in (ip.dumps, cloudpickle.dumps)]
        ip.save((model, x, model(x)), "code.ipk")
        ip.save({"state": model.state_dict(), "betas": (0.9, np.float32(2))}, "plain.ipk")
        files = {name: open(name, "rb").read() for name in ("code.ipk", "plain.ipk")}
        send(pickle.dumps((messages, files)))
        """,
        f"assert ip.__file__.startswith({str(release.site)!r})",
        data=(release.source / "examples/layers/layers.cpp").read_bytes(),
        env={"PYTHONPATH": release.site},
    )
    python(
        """
        messages, files = pickle.loads(data)
        for name, contents in files.items():
            with open(name, "wb") as file:
                file.write(contents)
        for model, x, y in [*map(pickle.loads, messages), ip.restore("code.ipk", trust=True)]:
            assert model(x).tobytes() == y.tobytes()
        plain = ip.restore("plain.ipk")
        assert repr(plain) == repr({"state": model.state_dict(), "betas": (0.9, np.float32(2))})
        """,
        data=data,
    )
