"""Plugins with private libraries, several builds and each other, from each toolchain."""

import re

import pytest
from processes import error_of, output_of, python
from toolchain import ZLIB

SEND_ADDER = "base = ip.load_plugin('libbase.so'); send(ip.dumps(base.Adder()))"


def digests_in(message):
    return sorted({digest.decode() for digest in re.findall(rb"blake2b:[0-9a-f]{64}", message)})


def test_private_libraries_travel_and_system_ones_do_not(builds):
    private = ["libhelper.so", *ZLIB, "libdeep.so"]
    data = python(SEND_ADDER, f"assert base.libraries == {private}", files=[builds.second])
    python("assert ip.loads(data).read() == 1005", data=data)


def test_a_plugin_derives_from_the_hosts_interface_and_from_another_plugin(builds):
    for plugin, name, reading, plugins in [
        ("libbase.so", "base.Adder", b"5", 1),
        ("libderived.so", "derived.Doubler", b"10", 2),
    ]:
        message = output_of([builds.host, "send", plugin, name], files=[builds.first])
        assert len(digests_in(message)) == plugins
        assert output_of([builds.host, "read", *digests_in(message)], message) == reading


@pytest.mark.parametrize("order", [["derived", "base"], ["base", "derived"]])
def test_plugins_that_link_each_other_load_in_any_order(builds, order):
    data = python(
        f"""
        plugins = {{name: ip.load_plugin(f"lib{{name}}.so") for name in {order}}}
        base, derived = plugins["base"], plugins["derived"]
        assert issubclass(derived.Doubler, base.Adder) and derived.libraries == []
        factory = derived.Factory()
        factory.make_secret()
        with raises(ip.SaveError, "Secret", "the plugin 'derived'", "at value.made"):
            ip.dumps(factory)
        counter = base.Counter(adder=derived.Doubler())
        send(pickle.dumps([ip.dumps(counter), cloudpickle.dumps(counter.adder)]))
        """,
        files=[builds.first],
    )
    python("assert pickle.loads(pickle.loads(data)[0]).adder.read() == 10", data=data)
    python("assert pickle.loads(pickle.loads(data)[1]).read() == 10", data=data)


def test_two_builds_coexist_and_an_identical_one_starts_once(builds, tmp_path):
    sender = """
        base = ip.load_plugin("libbase.so")
        counter = base.Counter(adder=base.Adder())
        counter.use_closure()
        send(ip.dumps(counter))
    """
    messages = [
        python(sender, files=[folder]) for folder in (builds.second, builds.first, builds.second)
    ]
    data = python(
        """
        import io
        file = io.BytesIO(data)
        new, old, again = (ip.load(file) for _ in range(3))
        assert [one.adder.read() for one in (new, old, again)] == [1005, 5, 1005]
        assert [one.bump() for one in (new, old, again)] == [1, 1, 2]
        assert type(new) is type(again) is not type(old)
        with raises(TypeError, "another build"):
            old.adder = new.adder
        send(ip.dumps([old, new]))
        """,
        data=b"".join(messages),
        env={"MARKER": tmp_path / "marker"},
    )
    assert len((tmp_path / "marker").read_text().splitlines()) == 2
    python(
        "assert [(one.adder.read(), one.step(0)) for one in ip.loads(data)] == [(5, 1), (1005, 2)]",
        data=data,
    )


def test_the_bytes_that_run_are_the_bytes_that_travel(builds):
    data = python(
        f"""
        import shutil
        adder = ip.load_plugin("libbase.so").Adder()
        for name in ("libbase.so", "libdeep.so"):
            shutil.copyfile(f"{builds.second}/{{name}}", name)
        assert ip.load_plugin("libbase.so").Adder().read() == 1005
        os.remove("libbase.so")
        shutil.rmtree("cache")
        assert adder.read() == 5
        send(ip.dumps(adder))
        """,
        files=[builds.first],
    )
    python("assert ip.loads(data).read() == 5", data=data)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (r"(?s)^(.{18})..", r"\1\x15\0", ("ELF machine 21", "Build it for this machine")),
        (r"GLIBC_2\.", "GLIBC_9.", ("GLIBC_9.", "newer")),
        (r"GLIBCXX_3\.", "GLIBCXX_9.", ("GLIBCXX_9.", "libstdc++")),
        (r"(ironpickle\0\0)\x01", r"\1\x07", ("plugin ABI 7",)),
        (r"(ironpickle\0\0\x01\0\0\0)\x01", r"\1\x02", ("standard library",)),
    ],
)
def test_an_incompatible_plugin_is_refused_before_it_runs(builds, tmp_path, old, new, words):
    package = python("send(ip.load_plugin('libbase.so').__plugin__.package)", files=[builds.first])
    python(
        f"""
        import hashlib, pathlib, re
        file = pathlib.Path("libbase.so")
        original = file.read_bytes()
        change = lambda match: b"".join(match.groups()) + b"{new.removeprefix(chr(92) + "1")}"
        file.write_bytes(re.sub(rb"{old}", change, original))
        with raises(ip.IncompatibleError, *{words}):
            ip.load_plugin(file)
        package = data.replace(original, file.read_bytes())
        digest = "blake2b:" + hashlib.blake2b(package, digest_size=32).hexdigest()
        with raises(ip.IncompatibleError, *{words}):
            ip._rebuild.plugin("base", digest, package)
        """,
        data=package,
        files=[builds.first],
        env={"MARKER": tmp_path / "marker"},
    )
    assert not (tmp_path / "marker").exists()


def test_stored_data_loads_into_a_newer_local_build_on_request(builds, tmp_path):
    data = python(
        "base = ip.load_plugin('libbase.so'); send(ip.dumps(base.Counter(7, base.Adder(1))))",
        files=[builds.first],
    )
    python(
        """
        import io
        base = ip.load_plugin("libbase.so")
        for load, source in [(ip.loads, data), (ip.load, io.BytesIO(data))]:
            got = load(source, prefer_local_plugins=True)
            assert (type(got), got.start, got.adder.read()) == (base.Counter, 7, 1001)
        """,
        data=data,
        files=[builds.second],
        env={"MARKER": tmp_path / "marker"},
    )
    assert len((tmp_path / "marker").read_text().splitlines()) == 1


def test_the_user_chooses_how_any_library_travels(build):
    data = python(
        """
        with raises(ip.LoadError, "links no library of that name"):
            ip.load_plugin("libbase.so", carry=["libtypo.so"])
        with raises(ip.LoadError, "only one copy"):
            ip.load_plugin("libbase.so", carry=["libc.so.6"])
        base = ip.load_plugin("libbase.so", carry=["libz.so.1"], leave=["libhelper.so"])
        assert base.libraries == ["libz.so.1"]
        send(ip.dumps(base.Adder()))
        """,
        files=[build.first],
    )
    python("with raises(ip.IncompatibleError, 'libhelper.so', 'carry'): ip.loads(data)", data=data)
    python("assert ip.loads(data).read() == 1005", data=data, env={"LD_LIBRARY_PATH": build.second})


def test_a_plugin_sent_by_reference_uses_the_workers_checked_copy(build):
    data = python(
        "send(ip.dumps(ip.load_plugin('libbase.so', by_value=False).Adder()))", files=[build.first]
    )
    assert len(data) < 1000
    python(
        "ip.load_plugin('libbase.so'); assert ip.loads(data).read() == 5",
        data=data,
        files=[build.first],
    )
    python(
        "assert ip.loads(data).read() == 5",
        data=data,
        env={"IRONPICKLE_PLUGIN_PATH": f"{build.second}:{build.first}"},
    )
    python(
        "with raises(ip.IncompatibleError, 'by reference', 'is not here'): ip.loads(data)",
        data=data,
    )
    python(
        "with raises(ip.IncompatibleError, 'another build'): ip.loads(data)",
        data=data,
        env={"IRONPICKLE_PLUGIN_PATH": build.second},
    )


def test_a_closure_of_an_executable_loads_only_in_that_build(build, tmp_path):
    message = output_of([build.host, "send-closure"])
    assert output_of([build.host, "run-closure"], message) == b"6"
    error = error_of([build.toolchain.host(tmp_path / "rebuilt", 2), "run-closure"], message)
    assert re.search(r"SchemaError: the 'closure .*run.* belongs to another build", error)
