"""What a plugin keeps of its source."""

import json

import pytest

import ironpickle as ip
from ironpickle._compiled.stored_source import public_flags, public_source


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        ("int a;  // note\nint/* note */b;", "int a;\nint b;"),
        ("/* one\ntwo */ int a;", "\n int a;"),
        ("// one \\\ntwo\r\nint a;", "\n\nint a;"),
        ("#define A 1 /* one\ntwo */ + 2", "#define A 1 \\\n + 2"),
        ('auto s = "// \\" /* text */"; // note', 'auto s = "// \\" /* text */";'),
        ('R"x(")" // text\n#include "/a/b" )x" // note', 'R"x(")" // text\n#include "/a/b" )x"'),
        ("1'000 + '\"' // it's a \"note\"", "1'000 + '\"'"),
        ("#include <a//b.h> // note", "#include <a//b.h>"),
        ('#include "/home/me/a.h"\n# include <../../me/b.h>', '#include "a.h"\n# include <b.h>'),
        ('#include "lib/a.h"', '#include "lib/a.h"'),
        ('#define H "/home/me/a.h"\n#include H', '#define H "a.h"\n#include H'),
        ('#line 4 "/home/me/a.cpp"', '#line 4 "a.cpp"'),
        ('#if __has_include("/home/me/a.h")', '#if __has_include("a.h")'),
        ("#if 0\nnote\n#if A\n#endif\n#else\nint a;\n#endif", "#if 0\n\n\n\n#else\nint a;\n#endif"),
    ],
)
def test_comments_and_folders_go_and_each_line_keeps_its_number(source, kept):
    assert public_source(source) == kept


def test_flags_lose_their_folders():
    flags = "-I/home/me -I me -isystem /me -L/me -Wl,-rpath,/me -Wl,-rpath -Wl,/me -O3 -DR=1/3 -lm"
    flags += ' -DDATA="/home/me/a.bin" /home/me/b.a -include me/c.h -fplugin=/me/d.so @/me/e'
    assert " ".join(public_flags(flags.split())) == (
        '-O3 -DR=1/3 -lm -DDATA="a.bin" b.a -include c.h -fplugin=d.so @e'
    )


def test_explain_shows_the_stored_source_and_that_builds_the_same_plugin(tmp_path, monkeypatch):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/number.hpp").write_text("constexpr int number = 4;")
    kept = (
        '#include "number.hpp"\n'
        "struct Here { std::string file = __FILE__; int line = __LINE__ * number; };\n"
        "IRONPICKLE_FIELDS(Here, file, line);"
    )
    source = kept.replace("number.hpp", f"{tmp_path}/secret/number.hpp") + " // secret"
    plugin = ip.compile_plugin(source, name="here", flags=[f"-I{tmp_path}/secret", "-lm"])
    assert b"secret" not in ip.dumps(plugin.Here())
    (part,) = ip.explain(plugin.Here()).carries
    assert part.source == kept
    assert "IRONPICKLE_FIELDS(Here" in repr(ip.explain(plugin.Here()))

    recipe = json.loads(plugin.__plugin__.section(".ironpickle.recipe"))
    assert len(recipe.pop("headers")) == 1
    assert recipe == {"name": "here", "flags": ["-lm"], "share": []}
    monkeypatch.chdir(tmp_path / "secret")
    assert ip.compile_plugin(part.source, **recipe) is plugin
