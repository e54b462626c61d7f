"""Parses the source, and lists the types and functions in it that have no declaration."""

import dataclasses
import re
from collections.abc import Iterator

from tree_sitter import Node

from ironpickle._compiled.found.classes import CLASSES, DECLARATIONS, TypeReader, is_cereal_function
from ironpickle._compiled.found.declarators import functions_in, text_of
from ironpickle._compiled.found.parts import Class, Function, Outline, Scope, last_part
from ironpickle._compiled.found.text import Expanded
from ironpickle._compiled.grammar import parse

_LIBRARIES = "std", "cereal", "ironpickle", "boost"
_CLASS_HEAD = re.compile(rb"(?<!enum )\b(?:struct|class)\s+(\w+)\s*(?:final\s*)?(?::[^;{}]*)?\{")
# What IRONPICKLE_TYPE and IRONPICKLE_FUNCTION expand to. One that names an alias wins all the same.
_DECLARED = re.compile(
    r'(?:IronpickleDescription\s*<\s*|FreeFunction\s*<\s*")(?:::)?([\w:]+)\s*[>"]'
)


def outline_of(source: Expanded) -> Outline:
    root = parse(source.outline)
    reader = _Reader(source)
    reader.read(root, Scope())
    outline = reader.finish()
    outline.unparsed = list(_unparsed(source, root)) if root.has_error else []
    return outline


def _unparsed(source: Expanded, root: Node) -> Iterator[str]:
    for head in _CLASS_HEAD.finditer(source.outline):
        brace = root.descendant_for_byte_range(head.end() - 1, head.end())
        is_parsed = brace and brace.parent and brace.parent.type == "field_declaration_list"
        if head.end() - 1 in source.places and not is_parsed:
            yield head[1].decode(errors="replace")


class _Reader:
    def __init__(self, source: Expanded) -> None:
        self.source = source
        self.outline = Outline()
        self.types = TypeReader(source)
        # Of each function that is defined apart from its class: the class, its name and its arity.
        self.definitions: dict[tuple[str, str, int], Function] = {}
        self.cereal_parameters: set[str] = set()

    def read(self, node: Node, scope: Scope, is_template: bool = False) -> None:
        """Something at the level of a namespace."""
        body, kind = node.child_by_field_name("body"), node.child_by_field_name("type")
        if node.type in ("translation_unit", "declaration_list", "ERROR"):
            for child in node.named_children:
                self.read(child, scope)
        elif node.type == "namespace_definition" and body:
            name = text_of(self.source, node.child_by_field_name("name"))
            names = [*scope.names, *(one for one in re.findall(r"\w+", name) if one != "inline")]
            opener = f"{'inline ' * (node.children[0].type == 'inline')}namespace {name}".strip()
            if not names or names[0] not in _LIBRARIES:
                self.read(body, Scope(tuple(names), (*scope.namespaces, opener)))
        elif node.type == "linkage_specification" and body:
            is_c = text_of(self.source, node.child_by_field_name("value")) == '"C"'
            self.read(body, dataclasses.replace(scope, in_extern_c=is_c))
        elif node.type == "template_declaration":
            self.read(node.named_children[-1], scope, is_template=True)
        elif node.type == "template_instantiation":
            if kind and kind.type in CLASSES:
                self.outline.instances.append(
                    (scope, text_of(self.source, kind.child_by_field_name("name")))
                )
        else:
            self.outline.enums += self.types.read(node, scope, is_template)
            if node.type in ("alias_declaration", "type_definition") and not is_template:
                self.read_alias(node, scope)
            elif node.type in DECLARATIONS:
                self.read_functions(node, scope, is_template)

    def read_alias(self, node: Node, scope: Scope) -> None:
        name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
        kind = node.child_by_field_name("type")
        named = kind.child_by_field_name("name") if kind and kind.type in CLASSES else kind
        meaning = text_of(self.source, named)
        # A template may be an earlier cell's.
        is_instance = meaning.endswith(">") and not re.match(r"(::)?std::", meaning)
        is_class = last_part(meaning) in self.types.latest and meaning != text_of(self.source, name)
        if name and name.type == "type_identifier" and (is_instance or is_class):
            self.outline.aliases.append((scope, text_of(self.source, name)))

    def read_functions(self, node: Node, scope: Scope, is_template: bool) -> None:
        for function in functions_in(self.source, node):
            owner = function.name.partition("operator")[0].rpartition("::")[0]
            name = function.name.removeprefix(f"{owner}::")
            parameters = " ".join(one.declaration for one in function.parameters)
            if is_cereal_function(f"{'template ' * is_template}{name}({parameters}"):
                self.cereal_parameters.update(re.findall(r"\w+", parameters))
            if owner and function.is_defined:
                self.definitions[last_part(owner), name, len(function.parameters)] = function
            elif not (owner or is_template or node.has_error or "namespace" in scope.namespaces):
                home = dataclasses.replace(scope, in_extern_c=False)
                self.outline.functions.setdefault((home, name), []).append(function)

    def finish(self) -> Outline:
        outline, declared = self.outline, set(_DECLARED.findall(self.source.text))
        for cls in self.types.classes:
            for function in (*cls.constructors, *cls.methods):
                key = cls.own_name, function.name, len(function.parameters)
                if apart := self.definitions.get(key):
                    function.is_defined, function.body = True, apart.body
            cls.has_cereal_functions |= cls.own_name in self.cereal_parameters
            if _can_exist(cls) and cls.qualified not in declared:
                outline.classes.append(cls)
        outline.functions = {
            (scope, name): list(self.callable_among(overloads, scope))
            for (scope, name), overloads in outline.functions.items()
            if scope.qualified(name) not in declared and not re.match(r"main$|operator\W", name)
        }
        return outline

    def callable_among(self, declarations: list[Function], scope: Scope) -> Iterator[Function]:
        """The overloads that are defined, and not static. Defaults are in the first declaration."""
        for function in declarations:
            arity = len(function.parameters)
            alike = [one for one in declarations if len(one.parameters) == arity]
            is_apart = ("".join(scope.names[-1:]), function.name, arity) in self.definitions
            if (function.is_defined or is_apart) and not any(
                "static" in one.words for one in alike
            ):
                has_defaults = any(one.default for one in alike[0].parameters)
                is_repeated = len(alike) == 2 and not alike[0].is_defined
                yield alike[0] if is_repeated and has_defaults else function


def _can_exist(cls: Class) -> bool:
    """A plugin that refers to a function with no definition does not load."""
    needed = [one for one in cls.constructors if not one.parameters and one.access == "public"]
    needed += [
        one for one in cls.methods if one.name[0] == "~" or one.words & {"virtual", "override"}
    ]
    return all(one.is_defined for one in needed)
