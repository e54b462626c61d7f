"""What the parser finds. Each type and value in it is source text."""

import enum
import functools
import re
from dataclasses import dataclass, field

from ironpickle._compiled.found.text import Place


def last_part(name: str) -> str:
    """Of `ns::Base<a::B>`, that is `Base`."""
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return name.rpartition("::")[2].strip(" .")


@dataclass(frozen=True)
class Parameter:
    declaration: str  # with its name, and without its default
    name: str | None
    default: str | None


@dataclass
class Function:
    """A free function, a method or a constructor."""

    name: str
    parameters: list[Parameter]
    # Such as "static", "const", "override", "&" and "...", and "0", "default" or "delete" after =.
    words: set[str]
    is_defined: bool
    # The opening brace of its body.
    body: Place | None = None
    access: str = "public"


class Shape(enum.Enum):
    PLAIN = enum.auto()
    ARRAY = enum.auto()
    REFERENCE = enum.auto()
    BIT_FIELD = enum.auto()
    IN_UNION = enum.auto()


@dataclass(frozen=True)
class Member:
    name: str
    type: str
    shape: Shape
    is_transient: bool
    initializer: str  # or empty


@dataclass(frozen=True)
class Scope:
    """The namespaces and classes around something."""

    names: tuple[str, ...] = ()
    # What opens each namespace, such as "inline namespace v1".
    namespaces: tuple[str, ...] = ()
    in_template: bool = False
    in_extern_c: bool = False

    def qualified(self, name: str) -> str:
        return "::".join([*self.names, name])


@dataclass
class Enum:
    scope: Scope
    name: str
    enumerators: list[str]


@dataclass(eq=False)
class Class:
    scope: Scope
    key: str  # "struct" or "class"
    # As its definition has it, which may be "Outer::Inner", but with no template arguments.
    name: str
    opening: Place
    closing: Place
    is_template: bool
    is_final: bool
    # It has no name in the source, and must be given this one.
    is_unnamed: bool = False
    # Where its declaration begins, if that is in `extern "C"`, which allows no template.
    in_extern_c: Place | None = None
    is_friendly: bool = False
    has_cereal_functions: bool = False
    # It has a template with the name of a cereal function, which is for streams.
    has_stream_functions: bool = False
    has_constructor: bool = False
    bases: list[str] = field(default_factory=list)
    # Those of them that this source defines, as far as their names tell.
    parents: list["Class"] = field(default_factory=list)
    # Those of `using Base::Base`, each by the last part of its name.
    constructor_donors: list[str] = field(default_factory=list)
    # The names of its other using-declarations.
    borrowed: list[str] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    constructors: list[Function] = field(default_factory=list)
    methods: list[Function] = field(default_factory=list)
    enums: list[Enum] = field(default_factory=list)
    # Declarations that the parser did not understand, and that may be members.
    unread: list[str] = field(default_factory=list)

    @functools.cached_property
    def ancestors(self) -> set["Class"]:
        return set(self.parents).union(*(one.ancestors for one in self.parents))

    @property
    def destructor_body(self) -> Place | None:
        return next((one.body for one in self.methods if one.name.startswith("~")), None)

    @property
    def own_name(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def qualified(self) -> str:
        return self.scope.qualified(self.name)


@dataclass
class Outline:
    # A class comes after those inside it.
    classes: list[Class] = field(default_factory=list)
    enums: list[Enum] = field(default_factory=list)
    functions: dict[tuple[Scope, str], list[Function]] = field(default_factory=dict)
    # The names of `using Name = ...` and of typedefs, where that may be a found class.
    aliases: list[tuple[Scope, str]] = field(default_factory=list)
    # The types of `template struct Template<...>;`.
    instances: list[tuple[Scope, str]] = field(default_factory=list)
    # The names of classes that the parser has lost its way in.
    unparsed: list[str] = field(default_factory=list)
