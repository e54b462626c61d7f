"""Reads the classes and enums that a declaration defines.

No member may be missed. So each declaration in a class is understood, or is of a kind that cannot
be a data member, or else is listed as unread, for which a save refuses the class.
"""

import dataclasses
import re

from tree_sitter import Node

from ironpickle._compiled.found.declarators import functions_in, members_in, text_of, unwrap
from ironpickle._compiled.found.parts import Class, Enum, Function, Scope, Shape, last_part
from ironpickle._compiled.found.text import TRANSIENT, Expanded

CLASSES = "struct_specifier", "class_specifier"
DECLARATIONS = "declaration", "field_declaration", "function_definition"
_NO_MEMBER = re.compile(
    r"(?:using|friend|static|static_assert|typedef|template|virtual|explicit|operator|constexpr|"
    r"consteval|inline)\b"
)


def is_cereal_function(signature: str) -> bool:
    name = r"\b(?:serialize|save|load|save_minimal|load_minimal|load_and_construct)\s*\("
    return bool(
        re.search(name, signature) and re.search(r"\btemplate\b|\bauto\b|Archive", signature)
    )


def _is_for_streams(text: str, functions: list[Function]) -> bool:
    """`save(S& out) { out << epoch; }` compiles with an archive, but is not meant for one."""
    firsts = [one.parameters[0] for one in functions if one.parameters]
    return any(
        re.search(rf"\b{one.name}\s*(<<|>>|\.write\b|\.read\b)", text)
        and not re.search(r"(?i)\bar\b|archive", one.declaration)
        for one in firsts
    )


def _type_of(node: Node) -> Node:
    """A declaration with no declarator is just its type."""
    is_whole = node.type in (*DECLARATIONS, "type_definition")
    return (node.child_by_field_name("type") if is_whole else None) or node


class TypeReader:
    def __init__(self, source: Expanded) -> None:
        self.source = source
        # A class comes after those inside it.
        self.classes: list[Class] = []
        self.templates: set[str] = set()
        self.latest: dict[str, Class] = {}

    def read(self, node: Node, scope: Scope, is_template: bool) -> list[Enum]:
        """Keeps the class that it defines, or returns the enum."""
        kind = _type_of(node)
        if kind.type not in (*CLASSES, "enum_specifier"):
            return []
        name = text_of(self.source, kind.child_by_field_name("name")) or self._name_for(node, kind)
        if is_template and name.isidentifier():
            self.templates.add(name)
        body = kind.child_by_field_name("body")
        if not name or body is None:
            return []
        if kind.type in CLASSES:
            self._read_class(node, body, name, scope, is_template)
            return []
        names = [
            text_of(self.source, one.child_by_field_name("name")) for one in body.named_children
        ]
        # Python's enums keep these names for themselves.
        usable = [one for one in names if not re.fullmatch(r"_.*_|__.*|mro", one)]
        return [] if body.has_error else [Enum(scope, name, usable)]

    def _name_for(self, node: Node, unnamed: Node) -> str:
        """`typedef struct {...} Point` is Point, and `struct {...} range` is range_type."""
        declarator = node.child_by_field_name("declarator")
        if declarator is None:
            return ""
        name = text_of(self.source, unwrap(declarator)[0])
        if node.type == "type_definition":
            return name if declarator.type == "type_identifier" else ""
        return f"{name}_type" if unnamed.type in CLASSES else ""

    def _read_class(
        self, node: Node, body: Node, name: str, scope: Scope, is_template: bool
    ) -> None:
        source, kind = self.source, _type_of(node)
        start, end = body.start_byte, source.closers.get(body.start_byte, -1)
        is_own_text = start in source.places and end in source.places
        is_for_a_library = name.endswith(">") and last_part(name) not in self.templates
        if not is_own_text or is_for_a_library or start in source.emptied:
            return
        name = re.sub(r"\s+|<.*>", "", name)
        cls = Class(
            scope,
            kind.children[0].type,
            name,
            source.places[start],
            source.places[end],
            is_template=is_template or scope.in_template,
            is_final=any(child.type == "virtual_specifier" for child in kind.children),
            is_unnamed=kind.child_by_field_name("name") is None,
        )
        if scope.in_extern_c and (node == kind or node.type == "type_definition"):
            cls.in_extern_c = source.places.get(node.children[0].end_byte - 1)
        for child in kind.children:
            if child != body and child.has_error:
                cls.unread.append(text_of(source, child))
            elif child.type == "base_class_clause":
                cls.bases = self._bases_in(child)
        if body.end_byte != end + 1:
            cls.unread.append(source.between(start, end + 1))

        inside = Scope((*scope.names, name), scope.namespaces, cls.is_template)
        access = "public" if cls.key == "struct" else "private"
        for child in body.named_children:
            if child.type == "access_specifier":
                access = text_of(source, child)
            else:
                self._read_part(child, cls, inside, access)
        cls.parents = [self.latest[one] for one in map(last_part, cls.bases) if one in self.latest]
        self.latest[cls.own_name] = cls
        self.classes.append(cls)

    def _bases_in(self, clause: Node) -> list[str]:
        bases: list[str] = []
        for child in clause.children:
            if child.type == "...":
                bases[-1] += "..."
            elif child.is_named and child.type != "access_specifier":
                prefix = "typename " * (child.type == "qualified_identifier")
                bases.append(prefix + text_of(self.source, child))
        return bases

    def _read_part(self, node: Node, cls: Class, scope: Scope, access: str) -> None:
        """One declaration in the class."""
        is_template = node.type == "template_declaration"
        inner = node.named_children[-1] if is_template else node
        cls.enums += self.read(inner, scope, is_template)

        # What is inside a nested type is that type's concern.
        kind = _type_of(inner)
        nested = kind.child_by_field_name("body") if kind.type.endswith("_specifier") else None
        seen = self.source.outline[
            node.start_byte : nested.start_byte if nested else node.end_byte
        ].decode("latin-1")
        functions = list(functions_in(self.source, inner)) if inner.type in DECLARATIONS else []
        cls.is_friendly |= seen.startswith("template") and "IronpickleDescription" in seen
        if is_cereal_function(seen):
            is_for_streams = _is_for_streams(text_of(self.source, node), functions)
            cls.has_stream_functions |= is_for_streams
            cls.has_cereal_functions |= not is_for_streams
        cls.has_constructor |= any(one.name == cls.own_name for one in functions)

        if _has_error(node, nested):
            # The recovery from an error may have taken in the next declaration.
            is_one = not re.search(r"[;}]\s*[^\s;,{]", seen)
            is_function = inner.type == "function_definition" and functions
            if not (is_one and (is_function or _NO_MEMBER.match(seen))):
                cls.unread.append(text_of(self.source, node))
        elif node.type == "using_declaration":
            donor, _, name = seen.removeprefix("using").rstrip("; \n").rpartition("::")
            if last_part(donor) == name.strip():
                cls.constructor_donors.append(name.strip())
            elif access == "public":
                cls.borrowed.append(name.strip())
        elif node.type in DECLARATIONS:
            cls.members += members_in(self.source, node)
            self._add_functions(node, cls, functions, access)
            is_anonymous = not (
                kind.child_by_field_name("name") or node.child_by_field_name("declarator")
            )
            if nested and is_anonymous and kind.type != "enum_specifier" and TRANSIENT not in seen:
                self._add_anonymous(nested, cls)
        elif not _NO_MEMBER.match(seen):
            cls.unread.append(text_of(self.source, node))

    def _add_functions(
        self, node: Node, cls: Class, functions: list[Function], access: str
    ) -> None:
        for function in functions:
            function.access = access
            if function.name == cls.own_name:
                cls.constructors.append(function)
            elif node.child_by_field_name("type") or function.name.startswith("~"):
                cls.methods.append(function)
            else:  # The member `Type (name);` looks like a constructor.
                cls.unread.append(text_of(self.source, node))

    def _add_anonymous(self, body: Node, cls: Class) -> None:
        """The members of a union or a struct that has no name belong to the class around it."""
        members = [one for child in body.named_children for one in members_in(self.source, child)]
        cls.members += [dataclasses.replace(one, shape=Shape.IN_UNION) for one in members]
        if all(one.is_transient for one in members):
            cls.unread.append(text_of(self.source, body))


def _has_error(node: Node, skipped: Node | None) -> bool:
    if node == skipped or not node.has_error:
        return False
    if node.is_missing:  # The parser expects a name for a bit-field that is only padding.
        return node.type != "field_identifier"
    return (
        node.is_error or not node.children or any(_has_error(one, skipped) for one in node.children)
    )
