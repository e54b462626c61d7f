"""Walks the parsed source, and lists its classes, enums and functions.

No member may be missed. So each declaration in a class is understood, or is of a kind that cannot
be a data member, or else is listed as unread, for which a save refuses the class.
"""

import dataclasses
import re
from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from ironpickle._compiled.found.declarators import (
    functions_in,
    last_part,
    members_in,
    text_of,
    unwrap,
)
from ironpickle._compiled.found.parts import Class, Enum, Function, Outline, Scope, Shape
from ironpickle._compiled.found.text import TRANSIENT, Expanded

_LANGUAGE = Language(tree_sitter_cpp.language())
_CLASSES = "struct_specifier", "class_specifier"
_DECLARATIONS = "declaration", "field_declaration", "function_definition", "type_definition"
_LIBRARIES = "std", "cereal", "ironpickle", "boost"
_CEREAL = r"\b(?:serialize|save|load|save_minimal|load_minimal|load_and_construct)\s*\("
_CLASS_HEAD = re.compile(rb"(?<!enum )\b(?:struct|class)\s+(\w+)\s*(?:final\s*)?(?::[^;{}]*)?\{")
_NO_MEMBER = re.compile(
    r"(?:using|friend|static|static_assert|typedef|template|virtual|explicit|"
    r"operator|constexpr|consteval|inline)\b"
)


def outline_of(source: Expanded) -> Outline:
    reader = _Reader(source)
    root = Parser(_LANGUAGE).parse(source.outline).root_node
    reader.read_namespace(root, Scope())
    if root.has_error:
        reader.outline.unparsed = [
            head[1].decode(errors="replace")
            for head in _CLASS_HEAD.finditer(source.outline)
            if head.end() - 1 in source.places and head.end() - 1 not in reader.bodies
        ]
    return reader.finish()


class _Reader:
    def __init__(self, source: Expanded) -> None:
        self.source = source
        self.outline = Outline()
        self.templates: set[str] = set()
        self.bodies: set[int] = set()
        # Of each function that is defined apart from its class: the class, its name and its arity.
        self.definitions: set[tuple[str, str, int]] = set()
        self.cereal_signatures: list[str] = []
        self.declared = set(
            re.findall(r"IronpickleDescription\s*<\s*(?:::)?([\w:]+)\s*>", source.text)
        )
        self.declared |= set(re.findall(r'FreeFunction\s*<\s*"(?:::)?([\w:]+)"', source.text))

    def text(self, node: Node | None) -> str:
        return text_of(self.source, node) if node else ""

    def read_namespace(self, body: Node, scope: Scope) -> None:
        for node in body.named_children:
            self.read(node, scope)

    def read(self, node: Node, scope: Scope, *, is_template: bool = False) -> None:
        """Something at the level of a namespace."""
        body = node.child_by_field_name("body")
        if node.type == "namespace_definition" and body:
            name = self.text(node.child_by_field_name("name"))
            names = [word for word in re.findall(r"\w+", name) if word != "inline"]
            opener = f"{'inline ' * (node.children[0].type == 'inline')}namespace {name}".strip()
            if not (names and not scope.names and names[0] in _LIBRARIES):
                self.read_namespace(
                    body, Scope((*scope.names, *names), (*scope.namespaces, opener))
                )
        elif node.type == "linkage_specification" and body:
            is_c = self.text(node.child_by_field_name("value")) == '"C"'
            self.read(body, dataclasses.replace(scope, in_extern_c=is_c))
        elif node.type in ("declaration_list", "ERROR"):
            self.read_namespace(node, scope)
        elif node.type == "template_declaration":
            self.read(node.named_children[-1], scope, is_template=True)
        elif node.type == "template_instantiation":
            kind = node.child_by_field_name("type")
            if kind and kind.type in _CLASSES:
                self.outline.instances.append((scope, self.text(kind.child_by_field_name("name"))))
        elif node.type == "alias_declaration" and not is_template:
            self.read_alias(node.child_by_field_name("name"), node, scope)
        else:
            self.outline.enums += self.read_types(node, scope, is_template)
            if node.type == "type_definition":
                self.read_alias(node.child_by_field_name("declarator"), node, scope)
            elif node.type in _DECLARATIONS:
                self.read_functions(node, scope, is_template)

    def read_alias(self, name: Node | None, node: Node, scope: Scope) -> None:
        meaning = self.text(node.child_by_field_name("type"))
        is_instance = meaning.endswith(">") and last_part(meaning) in self.templates
        if name and name.type == "type_identifier" and is_instance:
            self.outline.aliases.append((scope, self.text(name)))

    def read_functions(self, node: Node, scope: Scope, is_template: bool) -> None:
        body = node.child_by_field_name("body")
        signature = self.source.between(node.start_byte, body.start_byte if body else node.end_byte)
        if is_template and re.search(_CEREAL, signature):
            self.cereal_signatures.append(signature)
        for function in functions_in(self.source, node):
            owner, _, name = function.name.partition("operator")[0].rpartition("::")
            name = function.name.removeprefix(f"{owner}::")
            if owner and function.is_defined:
                self.definitions.add((last_part(owner), name, len(function.parameters)))
            elif not (owner or is_template or node.has_error or "namespace" in scope.namespaces):
                home = dataclasses.replace(scope, in_extern_c=False)
                self.outline.functions.setdefault((home, name), []).append(function)

    def read_types(self, node: Node, scope: Scope, is_template: bool) -> Iterator[Enum]:
        """Reads the class that a declaration defines, or gives its enum."""
        kind = node.child_by_field_name("type") if node.type in _DECLARATIONS else node
        body = kind and kind.child_by_field_name("body")
        if kind is None or body is None:
            return
        name = self.text(kind.child_by_field_name("name"))
        declarator = node.child_by_field_name("declarator")
        given = self.text(unwrap(declarator)[0]) if declarator else ""
        if node.type != "type_definition":
            given = (given and kind.type in _CLASSES and f"{given}_type") or ""
        elif declarator and declarator.type != "type_identifier":
            given = ""
        if kind.type in _CLASSES and (name or given):
            found = self.read_class(kind, body, name or given, scope, is_template)
            if found and scope.in_extern_c and (node.type == "type_definition" or not declarator):
                first_word = node.children[0]
                found.in_extern_c = self.source.places.get(first_word.end_byte - 1)
        elif kind.type == "enum_specifier" and (name or given) and not body.has_error:
            names = [self.text(one.child_by_field_name("name")) for one in body.named_children]
            # Python's enums keep these names for themselves.
            usable = [one for one in names if not re.fullmatch(r"_.*_|__.*|mro|", one)]
            if scope.qualified(name or given) not in self.declared:
                yield Enum(scope, name or given, usable)

    def read_class(
        self, node: Node, body: Node, name: str, scope: Scope, is_template: bool
    ) -> Class | None:
        source, start = self.source, body.start_byte
        opening, closing = (
            source.places.get(start),
            source.places.get(source.closers.get(start, -1)),
        )
        self.bodies.add(start)
        specialises = name.endswith(">")
        if not opening or not closing or start in source.emptied:
            return None
        if specialises and last_part(name) not in self.templates:
            return None
        name = re.sub(r"\s+", "", re.sub(r"<.*>", "", name))
        found = Class(
            scope,
            node.children[0].type,
            name,
            opening,
            closing,
            is_template=is_template or scope.in_template,
            is_final=any(child.type == "virtual_specifier" for child in node.children),
            is_unnamed=node.child_by_field_name("name") is None,
        )
        if is_template:
            self.templates.add(found.own_name)
        for child in node.children[1:]:
            if child.type == "base_class_clause" and not child.has_error:
                found.bases = self.bases_in(child)
            elif child != body and child.has_error:
                found.unread.append(self.text(child))
        if body.end_byte - 1 != source.closers[start]:
            found.unread.append(source.between(start, source.closers[start] + 1))

        inside = Scope((*scope.names, name), scope.namespaces, found.is_template)
        access = "public" if found.key == "struct" else "private"
        for child in body.named_children:
            if child.type == "access_specifier":
                access = self.text(child)
            else:
                self.read_in_class(child, found, inside, access)
        if found.qualified not in self.declared:
            self.outline.classes.append(found)
        return found

    def bases_in(self, clause: Node) -> list[str]:
        bases: list[str] = []
        for child in clause.children:
            if child.type == "...":
                bases[-1] += "..."
            elif child.is_named and child.type not in ("access_specifier", "attribute_declaration"):
                prefix = "typename " * (child.type == "qualified_identifier")
                bases.append(prefix + self.text(child))
        return bases

    def read_in_class(self, node: Node, owner: Class, scope: Scope, access: str) -> None:
        text = self.text(node)
        outline = self.source.outline[node.start_byte : node.end_byte].decode("latin-1")
        is_template = node.type == "template_declaration"
        inner = node.named_children[-1] if is_template else node
        kind = inner.child_by_field_name("type") if inner.type in _DECLARATIONS else inner
        body = kind and kind.child_by_field_name("body")
        if kind and body and kind.type.endswith("_specifier"):
            # What it holds is not this class's concern, unless it has no name.
            outline = outline[: body.start_byte - node.start_byte] + ";"
            has_error = (
                any(one.has_error for one in inner.children if one != kind) and kind != inner
            )
        else:
            body, has_error = None, _has_error(node)
        functions = list(functions_in(self.source, inner)) if inner.type in _DECLARATIONS else []

        owner.enums += self.read_types(inner, scope, is_template)
        owner.is_friendly |= "IronpickleDescription" in text and text.startswith("template")
        owner.has_cereal_functions |= bool(re.search(_CEREAL, outline))
        owner.has_constructor |= any(one.name == owner.own_name for one in functions)
        if has_error:
            # A recovery from the error may have taken in the next declaration.
            is_one = not re.search(r"[;}]\s*[^\s;,{]", outline)
            if not (is_one and (_NO_MEMBER.match(text) or inner.type == "function_definition")):
                owner.unread.append(text)
        elif node.type == "using_declaration":
            donor, _, name = text.removeprefix("using").rstrip("; ").rpartition("::")
            if last_part(donor) == name.strip():
                owner.constructor_donors.append(name.strip())
        elif node.type in _DECLARATIONS[:3]:
            self.read_members(node, owner, functions, access)
            if (
                kind
                and body
                and not (kind.child_by_field_name("name") or node.child_by_field_name("declarator"))
            ):
                self.read_anonymous(body, owner, TRANSIENT in outline)
        elif not _NO_MEMBER.match(text):
            owner.unread.append(text)

    def read_members(
        self, node: Node, owner: Class, functions: list[Function], access: str
    ) -> None:
        owner.members += members_in(self.source, node)
        for function in functions:
            function.access = access
            if function.name == owner.own_name:
                owner.constructors.append(function)
            elif node.child_by_field_name("type") or function.name.startswith("~"):
                owner.methods.append(function)
            else:  # `Type (name);` looks like a constructor.
                owner.unread.append(self.text(node))

    def read_anonymous(self, body: Node, owner: Class, is_transient: bool) -> None:
        """The members of a union or a struct that has no name belong to the class around it."""
        if body.type == "enumerator_list" or is_transient:
            return
        members = [one for child in body.named_children for one in members_in(self.source, child)]
        owner.members += [dataclasses.replace(one, shape=Shape.IN_UNION) for one in members]
        if not any(not one.is_transient for one in members):
            owner.unread.append(self.text(body))

    def finish(self) -> Outline:
        """Only what is defined can be called."""
        outline = self.outline
        for one in outline.classes:
            for function in (*one.constructors, *one.methods):
                key = one.own_name, function.name, len(function.parameters)
                function.is_defined |= key in self.definitions
            named = re.compile(rf"\b{re.escape(one.own_name)}\b")
            one.has_cereal_functions |= any(map(named.search, self.cereal_signatures))
        functions = {key: self.defined(*key) for key in outline.functions}
        outline.functions = {key: overloads for key, overloads in functions.items() if overloads}
        return outline

    def defined(self, scope: Scope, name: str) -> list[Function]:
        """The overloads of a free function that are for others to call. Defaults are in the first
        declaration of each."""
        if name == "main" or name.startswith("operator") or scope.qualified(name) in self.declared:
            return []
        everything = self.outline.functions[scope, name]
        found = []
        for function in everything:
            arity = len(function.parameters)
            alike = [one for one in everything if len(one.parameters) == arity]
            apart = ("".join(scope.names[-1:]), name, arity) in self.definitions
            if any("static" in one.words for one in alike) or not (function.is_defined or apart):
                continue
            declared = [one for one in alike if not one.is_defined]
            has_defaults = (
                len(alike) == 2 and declared and any(one.default for one in declared[0].parameters)
            )
            found.append(declared[0] if has_defaults else function)
        return found


def _has_error(node: Node) -> bool:
    """The parser expects a name for a bit-field that is only padding."""
    return node.type == "ERROR" or any(
        child.has_error and not (child.is_missing and child.type == "field_identifier")
        for child in node.children
    )
