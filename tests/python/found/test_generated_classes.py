"""No member is ever lost, whatever stands around it in its class.

A generator writes classes, and knows their members. Many go only through the preprocessor and the
parser. Some are also compiled: C++ code that the generator wrote gives each member a value, and
reads it again in another process.
"""

import pickle
import random
import subprocess
from typing import NamedTuple

import pytest
from processes import NO_COMPILER, python
from toolchain import Toolchain

import ironpickle as ip
from ironpickle._compiled.found import text
from ironpickle._compiled.found.outline import outline_of

PRELUDE = """
#define MEMBER(type, name) type name{};
#define NOTHING
#define OPEN {
template <class T, int N = 1> struct Box { T value{}; };
enum class Level { low };
"""


class Kind(NamedTuple):
    """`@` stands for the member. `number` is where it holds one, after `prepare`."""

    declaration: str
    number: str = "@"
    prepare: str = ""


KINDS = [
    Kind("int @;"),
    Kind("long long unsigned int @ = 1;"),
    Kind("mutable double @{0.5};"),
    Kind("short const* const *NOTHING @ = nullptr;", ""),
    Kind("[[maybe_unused]] alignas(16) volatile int @ = sizeof(int[2]) > 1 ? 2 : 3;"),
    Kind("int @[2][1] = {{1}, {2}};", "@[1][0]"),
    Kind("unsigned @ : 12;"),
    Kind("unsigned : 3, @ : 11 = 1;"),
    Kind("int (@) = 0;"),
    Kind("decltype(1 << 2) @ = [] { struct In { int lost = ';'; }; return In{}.lost; }();"),
    Kind("std::map<int, std::vector<std::pair<char, int>>> @;", "@[0][0].second", "@[0].resize(1)"),
    Kind("::std::array<int, (1 < 2) + (4 >> 1)> @{};", "@[2]"),
    Kind("Box<Box<int, 2>> @;", "@.value.value"),
    Kind("struct @_t { int in; int get() const { return in; } } @ = {};", "@.in"),
    Kind("struct { long in; } @;", "@.in"),
    Kind("typedef int @_t; @_t @;"),
    Kind("std::unique_ptr<int> @ = std::make_unique<int>(0);", "*@"),
    Kind("MEMBER(int, @)"),
    Kind("int /* ; } */ // \\\n no; \n @\n;"),
    Kind("\n#if 1\nint @;\n#else\nvoid* @; } it's not code\n#endif\n"),
    Kind("int @_get() const, @;"),
    Kind("int (*@)(int) = nullptr;", ""),
    Kind("int Box<int>::* @ = nullptr;", ""),
    Kind("union { int @; char @_too; };", ""),
]
NOISE = [
    "public:",
    "private:",
    "protected: ;",
    "static inline int @ = 0;",
    'static constexpr char @[] = "}; int lost; \\" {";',
    'static constexpr auto @ = R"x(\n)" }; int lost;)x";',
    "// int @; };\n",
    "using @ = int (*)(int);",
    "using enum Level;",
    "enum @ { @_a, @_b = '}' };",
    "struct @;",
    "template <class T = int> struct @ { T lost; };",
    "template <class... T> requires(sizeof...(T) > 1) void @(T...) { struct { int lost; } x; }",
    "friend void @(int) {}",
    "void @(std::vector<int> v = {}, char c = ';') const noexcept { if (v.empty()) { (void)c; } }",
    "auto @() -> int (*)(int) { return nullptr; }",
    "int @() OPEN return 1; }",
    "void @() try { } catch (...) { }",
    'static_assert(sizeof(int) > 1, "; int lost;");',
]


class Made(NamedTuple):
    name: str
    source: str
    members: dict[str, Kind]


def make_class(chance, name, kinds):
    members = {f"{name.lower()}_m{i}": chance.choice(kinds) for i in range(chance.randint(1, 6))}
    parts = [kind.declaration.replace("@", member) for member, kind in members.items()]
    for i, noise in enumerate(chance.sample(NOISE, chance.randint(0, 5))):
        parts.insert(chance.randint(0, len(parts)), noise.replace("@", f"{name.lower()}_n{i}"))
    fill = read = ""
    for number, (member, kind) in enumerate(members.items(), 7):
        if kind.number:
            fill += f"{kind.prepare}; {kind.number} = {number};".replace("@", member)
            read += f"int({kind.number}),".replace("@", member)
    own = f"public: void fill() {{ {fill} }} std::vector<int> read() {{ return {{{read}}}; }}"
    parts.insert(chance.randint(0, len(parts)), own)
    body = chance.choice([" ", "\n"]).join(parts)
    return Made(name, f"{chance.choice(['struct', 'class'])} {name} {{ {body} }};\n", members)


def test_the_parser_lists_each_member_or_says_that_it_could_not_read_it():
    chance = random.Random(1)
    made = [make_class(chance, f"C{i}", KINDS) for i in range(500)]
    source = text.marked(PRELUDE + "".join(one.source for one in made))
    command = [Toolchain().compiler, "-E", "-w", "-xc++", "-"]
    expanded = subprocess.run(command, input=source.encode(), capture_output=True, check=True)
    found = {one.qualified: one for one in outline_of(text.Expanded(expanded.stdout)).classes}
    for one in made:
        listed = {member.name for member in found[one.name].members}
        unread = found[one.name].unread
        missing = [name for name in one.members if name not in listed]
        assert [name for name in missing if not any(name in part for part in unread)] == [], (
            one.source
        )
        if all(kind.number for kind in one.members.values()):
            assert (listed, unread) == (set(one.members), []), one.source


def test_each_member_arrives_or_is_named_in_the_refusal():
    chance = random.Random(2)
    savable = [kind for kind in KINDS if kind.number]
    made = [make_class(chance, f"C{i}", savable if i % 4 else KINDS) for i in range(16)]
    plugin = ip.compile_plugin(PRELUDE + "".join(one.source for one in made), flags=["-O0", "-w"])
    sent = []
    for one in made:
        instance = getattr(plugin, one.name)()
        instance.fill()
        if unsavable := [name for name, kind in one.members.items() if not kind.number]:
            with pytest.raises(ip.SaveError) as raised:
                ip.dumps(instance)
            assert [name for name in unsavable if name not in str(raised.value)] == [], one.source
        else:
            sent.append((ip.dumps(instance), list(range(7, 7 + len(one.members)))))
    assert 12 <= len(sent) < len(made)
    worker = "for one, numbers in pickle.loads(data): assert pickle.loads(one).read() == numbers"
    python(worker, data=pickle.dumps(sent), env=NO_COMPILER)
