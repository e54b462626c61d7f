"""A host or a plugin with unusual compiler flags works, or gets one error that names the flag."""

import re
import subprocess

import pytest
from processes import output_of, python, run, script
from toolchain import IRONPICKLE, PREFIX, ROOT, Toolchain

CXX = Toolchain().compiler
LIBRARY = IRONPICKLE[-1]
MANIFEST = '#include <ironpickle/plugins/plugin.hpp>\nIRONPICKLE_PLUGIN("odd");\n'
# It says when it has run, and has what each sanitizer instruments.
CODE = """
extern "C" long write(int, const void*, unsigned long);
[[gnu::visibility("%s")]] int next(const int* value) { return *value + 1; }
[[gnu::constructor]] static void start() { write(2, "it ran", 6); }
"""


def compiled(source, *flags, compiler=CXX):
    command = [compiler, "-std=c++20", "-fPIC", "-xc++", "-", "-xnone", *flags]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def build(source, *flags, compiler=CXX):
    result = compiled(source, *flags, compiler=compiler)
    assert result.returncode == 0, result.stderr


def the_error_in(result):
    assert result.returncode != 0
    (error,) = re.findall(r"^.*(?:error: |undefined reference).*$", result.stderr, re.MULTILINE)
    assert len(result.stderr.splitlines()) < 12, result.stderr
    return error


@pytest.mark.parametrize("header", ["ironpickle.hpp", "pybind11.hpp"])
@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("-std=c++17", "with -std=c++20"),
        ("-std=c++11", "with -std=c++20"),
        ("-fno-rtti", "without -fno-rtti"),
        ("-fno-exceptions", "without -fno-exceptions"),
        ("-D_GLIBCXX_DEBUG", "without _GLIBCXX_DEBUG"),
        ("-D_GLIBCXX_USE_CXX11_ABI=0", "without _GLIBCXX_USE_CXX11_ABI=0"),
    ],
)
def test_a_flag_that_cannot_work_is_one_error_when_compiling(header, flag, words):
    source = f"#include <ironpickle/{header}>\nauto bytes = ironpickle::dumps(1);\n"
    assert words in the_error_in(compiled(source, "-fsyntax-only", IRONPICKLE[0], flag))


def test_packed_structs_are_refused():
    source = "#include <ironpickle/reflect/build_flags.hpp>\n"
    result = compiled(source, "-fsyntax-only", IRONPICKLE[0], "-fpack-struct=4")
    assert "without -fpack-struct" in the_error_in(result)


def test_another_standard_library_is_one_error_when_compiling(tmp_path):
    (tmp_path / "version").write_text("#define _LIBCPP_VERSION 230000\n")
    source = "#include <ironpickle/ironpickle.hpp>\n"
    result = compiled(source, "-fsyntax-only", "-nostdinc++", f"-I{tmp_path}", IRONPICKLE[0])
    assert "without -stdlib=libc++" in the_error_in(result)


@pytest.mark.parametrize("flag", ["_GLIBCXX_DEBUG", "_GLIBCXX_USE_CXX11_ABI=0"])
def test_without_an_installation_the_linker_names_the_flag(tmp_path, flag):
    source = "#include <ironpickle/reflect/build_flags.hpp>\nint main() {}\n"
    flags = [f"-I{ROOT}/include", LIBRARY, "-O2", "-Wl,--gc-sections", "-o", tmp_path / "host"]
    build(source, *flags)
    result = compiled(source, f"-D{flag}", *flags)
    assert result.returncode != 0
    assert re.search(f"undefined .*{flag.removesuffix('=0')}", result.stderr)


def test_a_plugin_for_another_standard_library_is_refused_by_its_flag(tmp_path):
    plugin = tmp_path / "odd.so"
    build(MANIFEST, f"-I{ROOT}/include", "-D_GLIBCXX_DEBUG", "-shared", "-o", plugin)
    python(
        """
        with raises(ip.IncompatibleError, "library: _GLIBCXX_DEBUG", "has plain libstdc++"):
            ip.load_plugin("odd.so")
        """,
        files=[plugin],
    )


@pytest.mark.slow
def test_flags_that_change_none_of_our_layouts_work(tmp_path):
    (tmp_path / "host.cpp").write_text("""
        #include <ironpickle/ironpickle.hpp>
        enum Colour { red, green };
        struct Node { Colour colour; char letter; std::vector<int> row; };
        IRONPICKLE_FIELDS(Node, colour, letter, row);
        int main() {
          const auto got = ironpickle::loads<Node>(ironpickle::dumps(Node{green, 'a', {1, 2}}));
          return got.colour != green || got.letter != 'a' || got.row != std::vector{1, 2};
        }
    """)
    flags = ["-D_GLIBCXX_ASSERTIONS", "-fshort-enums", "-funsigned-char", "-fno-threadsafe-statics"]
    linking = [*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"]
    output_of([Toolchain().run(tmp_path / "host", tmp_path / "host.cpp", *flags, *linking)])


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    built = tmp_path_factory.mktemp("manifest") / "manifest.o"
    build(MANIFEST, IRONPICKLE[0], "-fvisibility=hidden", "-c", "-o", built)
    return built


def sanitized(plugin, manifest, flag, links_runtime, visibility="default", compiler=CXX):
    """g++ links a sanitizer's runtime. clang++ leaves it to the program, as no link flag does."""
    code = plugin.with_suffix(".o")
    build(CODE % visibility, flag, "-c", "-o", code, compiler=compiler)
    linking = ["-Wl,--no-as-needed", flag] if links_runtime else []
    build("", code, manifest, LIBRARY, *linking, "-shared", "-o", plugin, compiler=compiler)
    return plugin


def check_refused(plugins, flag):
    program = f"""
        for name in {[plugin.name for plugin in plugins]}:
            with raises(ip.IncompatibleError, "built with {flag}", "without that flag"):
                ip.load_plugin(name)
    """
    result = run(script(program), files=plugins)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("flag", ["-fsanitize=address", "-fsanitize=thread"])
def test_a_sanitized_plugin_is_refused_before_it_runs(tmp_path, manifest, flag):
    plugins = [
        sanitized(tmp_path / "linked.so", manifest, flag, True),
        sanitized(tmp_path / "unlinked.so", manifest, flag, False),
        sanitized(tmp_path / "hidden.so", manifest, flag, False, "hidden"),
    ]
    check_refused(plugins, flag)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-fsanitize=address", "-fsanitize=memory"])
def test_so_is_one_from_clang(tmp_path, manifest, flag):
    plugin = sanitized(tmp_path / "odd.so", manifest, flag, False, compiler="clang++")
    check_refused([plugin], flag)


def test_so_is_one_whose_private_library_is_sanitized(tmp_path, manifest):
    flag = "-fsanitize=address"
    build(CODE % "default", flag, "-c", "-o", tmp_path / "code.o")
    build("", tmp_path / "code.o", "-shared", "-o", tmp_path / "libcode.so")
    links = [f"-L{tmp_path}", "-Wl,--no-as-needed", "-lcode", "-Wl,-rpath,$ORIGIN"]
    build("", manifest, LIBRARY, *links, "-shared", "-o", tmp_path / "odd.so")
    python(
        f"""
        with raises(ip.IncompatibleError, "libcode.so", "built with {flag}"):
            ip.load_plugin("odd.so")
        """,
        files=[tmp_path],
    )


def runtime_of(name):
    command = ["g++", f"-print-file-name={name}"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def test_a_process_with_the_sanitizer_sends_it_and_only_such_a_one_receives_it(tmp_path, manifest):
    plugin = sanitized(tmp_path / "odd.so", manifest, "-fsanitize=address", True, compiler="g++")
    preloaded = {
        "LD_PRELOAD": runtime_of("libasan.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    data = python("send(ip.dumps(ip.load_plugin('odd.so')))", files=[plugin], env=preloaded)
    python(
        "with raises(ip.IncompatibleError, '-fsanitize=address', 'LD_PRELOAD'): ip.loads(data)",
        data=data,
    )


def test_a_plugin_with_ubsan_or_that_only_asks_about_asan_loads(tmp_path, manifest):
    sanitized(tmp_path / "undefined.so", manifest, "-fsanitize=undefined", True, compiler="g++")
    asks = 'extern "C" [[gnu::weak]] void __asan_init();\nbool has() { return __asan_init; }'
    build(asks, manifest, LIBRARY, "-shared", "-o", tmp_path / "asks.so")
    python("ip.load_plugin('undefined.so'), ip.load_plugin('asks.so')", files=[tmp_path])


def test_one_that_lacks_the_runtime_of_ubsan_is_told_so(tmp_path, manifest):
    plugin = sanitized(tmp_path / "odd.so", manifest, "-fsanitize=undefined", False)
    check_refused([plugin], "-fsanitize=undefined")


def test_a_sanitized_library_that_stays_behind_is_refused_too(tmp_path, manifest):
    flag = "-fsanitize=address"
    build(CODE % "default", flag, "-shared", "-o", tmp_path / "libcode.so", compiler="g++")
    links = [f"-L{tmp_path}", "-Wl,--no-as-needed", "-lcode", "-Wl,-rpath,$ORIGIN"]
    build("", manifest, LIBRARY, *links, "-shared", "-o", tmp_path / "odd.so")
    python(
        f"""
        with raises(ip.IncompatibleError, "libcode.so", "built with {flag}"):
            ip.load_plugin("odd.so", leave=["libcode.so"])
        """,
        files=[tmp_path],
    )
