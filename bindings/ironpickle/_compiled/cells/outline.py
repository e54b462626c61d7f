"""Cuts a cell into its declarations at namespace scope.

The parser gets the text as it was written, with no macro expanded, since a later cell may use the
macros too. Our own would confuse it, so they are blanked first, and read by their words.
"""

import bisect
import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tree_sitter import Node

from ironpickle._compiled import tokens
from ironpickle._compiled.cells import scopes
from ironpickle._compiled.cells.scopes import CLASSES, Mention, text_of
from ironpickle._compiled.grammar import parse

_OUR_MACRO = re.compile(r"\bIRONPICKLE_[A-Z_]+\b")
# These register something, which the cell's own plugin does once for all.
_ONLY_FOR_ITS_PLUGIN = "IRONPICKLE_PLUGIN", "IRONPICKLE_FUNCTION"
_WITH_A_TYPE = "TYPE", "FIELDS", "TEMPLATE", "VIRTUALS", "REGISTER", "REFLECT", "FUNCTION", "PLUGIN"
_NAME = re.compile(r"(?<![\w.\"'])[A-Za-z_]\w*(?:\s*::\s*[A-Za-z_]\w*)*")
_CONDITIONALS = "preproc_if", "preproc_else", "preproc_elif"


@dataclasses.dataclass(eq=False)
class Declaration:
    start: int
    end: int
    namespace: tuple[str, ...]
    mentions: list[Mention]
    # None for one of our macros.
    node: Node | None = None
    # What it defines, with the namespace: "geo::Point".
    names: list[str] = dataclasses.field(default_factory=list)
    # The last parts of those that are no types.
    values: list[str] = dataclasses.field(default_factory=list)
    # What it only declares, or adds to: the class of a method, or a template that it specialises.
    subject: Mention = ()
    # What it is known by if it has no name, or if its subject is not of the same cell.
    key: str = ""
    is_type: bool = False
    # Of a function that it defines.
    parameter_types: str | None = None
    # Of a class.
    members: set[str] = dataclasses.field(default_factory=set)
    bases: list[Mention] = dataclasses.field(default_factory=list)
    is_only_for_its_plugin: bool = False
    # In an unnamed namespace, or in `extern "C"`.
    has_own_linkage: bool = False
    # An #include or a using-directive at global scope, under no #if.
    is_import: bool = False


def declarations_in(source: str, values: Iterable[str] = ()) -> list[Declaration]:
    """`values` are the earlier cells' names that are no types."""
    code = _as_ascii(tokens.code_of(source))
    code = re.sub(r"\[\[\s*=[\w\s:]*\]\]", lambda one: " " * len(one[0]), code)
    parsed, macros = code, list(_our_macros(code))
    for start, end in macros:
        parsed = parsed[:start] + tokens.blank(parsed[start:end]) + parsed[end:]
    root = parse(f"{parsed}\n".encode())
    found = list(
        _walk(root, Declaration(0, 0, (), [], is_import=True), set(map(_as_ascii, values)))
    )
    starts = [one.start for one in found]
    for start, end in macros:
        before = bisect.bisect(starts, start)
        if code[start:end].rstrip().endswith((")", ";")) and not (
            before and found[before - 1].end > start
        ):
            found.append(_macro_call(code, start, end))
    if spellings := {_as_ascii(it): it for it in tokens.words_in(source) if not it.isascii()}:
        found = [_respelled(one, spellings) for one in found]
    return sorted(found, key=lambda one: one.start)


def _as_ascii(text: str) -> str:
    """With one byte for each character, the parser's offsets are the text's."""
    return re.sub(r"[^\0-\x7f]", lambda one: chr(ord("A") + ord(one[0]) % 26), text)


def _respelled(one: Declaration, spellings: dict[str, str]) -> Declaration:
    def respell(value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"\w+", lambda word: spellings.get(word[0], word[0]), value)
        return type(value)(map(respell, value)) if isinstance(value, list | set | tuple) else value

    return Declaration(**{name: respell(value) for name, value in vars(one).items()})


def _our_macros(code: str) -> Iterator[tuple[int, int]]:
    """Each with its arguments and its semicolon."""
    end = 0
    for macro in _OUR_MACRO.finditer(code):
        line = code[code.rfind("\n", 0, macro.start()) + 1 : macro.start()]
        if macro.start() < end or line.lstrip().startswith("#") or line.endswith("\\"):
            continue
        end, depth = macro.end(), 0
        if macro[0].removeprefix("IRONPICKLE_") in _WITH_A_TYPE:
            for bracket in re.compile(r"[()]").finditer(code, end):
                depth += 1 if bracket[0] == "(" else -1
                if not depth:
                    end = bracket.end()
                    break
        semicolon = re.compile(r"\s*;").match(code, end)
        end = semicolon.end() if semicolon else end
        yield macro.start(), end


def _names_among(code: str, start: int, end: int) -> Iterator[Mention]:
    for name in _NAME.finditer(code, start, end):
        parts = re.compile(r"\w+").finditer(code, *name.span())
        yield tuple((part[0], part.start()) for part in parts)


def _macro_call(code: str, start: int, end: int) -> Declaration:
    (macro,), *mentions = _names_among(code, start, end)
    # Such as `field(` and `base<`, which are the declaration's own words.
    words = {one.start() for one in re.compile(r"\b[a-z_]+\s*[(<]").finditer(code, start, end)}
    mentions = [one for one in mentions if len(one) > 1 or one[0][1] not in words]
    if macro[0] in _ONLY_FOR_ITS_PLUGIN:
        return Declaration(start, end, (), mentions, is_only_for_its_plugin=True)
    first = code.find(")", start) if macro[0] == "IRONPICKLE_TEMPLATE" else start
    subject = next((one for one in mentions if one[0][1] > first), ())
    key = f"{macro[0]}({'::'.join(part for part, _ in subject)})"
    return Declaration(start, end, (), mentions, subject=subject, key=key)


def _walk(scope: Node, around: Declaration, values: set[str]) -> Iterator[Declaration]:
    for index, node in enumerate(scope.children):
        body = node.child_by_field_name("body")
        if not node.is_named:
            continue
        if scope.field_name_for_child(index) in ("name", "condition"):
            mentions = list(scopes.mentions_in(node))
            yield Declaration(node.start_byte, node.start_byte, (), mentions)
        elif node.type.startswith(_CONDITIONALS):
            yield from _walk(node, dataclasses.replace(around, is_import=False), values)
        elif node.type in ("namespace_definition", "linkage_specification") and body:
            name = node.child_by_field_name("name")
            inner = dataclasses.replace(
                around,
                namespace=(*around.namespace, *re.findall(r"\w+", text_of(name) if name else "")),
                has_own_linkage=around.has_own_linkage or not name,
                is_import=False,
            )
            if body.type == "declaration_list":
                yield from _walk(body, inner, values)
            else:
                yield dataclasses.replace(_read(body, inner, values), start=node.start_byte)
        else:
            yield _read(node, around, values)


def entity_of(node: Node) -> Node:
    """Without `template <...>`."""
    return entity_of(node.named_children[-1]) if node.type == "template_declaration" else node


def _read(node: Node, around: Declaration, values: set[str]) -> Declaration:
    found = Declaration(
        node.start_byte, node.end_byte, around.namespace, list(scopes.mentions_in(node)), node
    )
    found.has_own_linkage = around.has_own_linkage
    found.is_import = around.is_import and node.type in ("preproc_include", "using_declaration")
    if node.type.endswith("_def") and (value := node.child_by_field_name("value")):
        parameters = node.child_by_field_name("parameters")
        hidden = re.findall(r"\w+", text_of(parameters) if parameters else "")
        padded = " " * value.start_byte + text_of(value)
        found.mentions += _names_among(padded, value.start_byte, value.end_byte)
        found.mentions = [one for one in found.mentions if one[0][0] not in hidden]
        found.namespace = ()

    entity = entity_of(node)
    specifier = entity if entity.type in CLASSES else entity.child_by_field_name("type")
    if specifier and specifier.type in CLASSES and (body := specifier.child_by_field_name("body")):
        found.is_type, found.members = True, scopes.locals_of(body)
        for clause in (one for one in specifier.children if one.type == "base_class_clause"):
            found.bases += scopes.mentions_in(clause)
    for name in scopes.declared_by(entity):
        qualified = "::".join([*found.namespace, re.sub(r"\s+", "", text_of(name))])
        is_plain = name.type in ("identifier", "type_identifier", "namespace_identifier")
        if is_plain and not _only_declares(entity, name, found, values):
            found.names.append(qualified)
            if entity.type == "function_definition":
                found.parameter_types = _parameter_types(name)
            if name.type == "identifier":
                found.values.append(text_of(name))
                values.add(text_of(name))
        elif name.type == "operator_name":
            found.key = f"{qualified}({_parameter_types(name)})"
        else:
            found.subject, found.key = scopes.split_name(name)[0], qualified
    return found


def _only_declares(entity: Node, name: Node, found: Declaration, values: set[str]) -> bool:
    if entity.type in CLASSES:
        return not found.is_type
    if entity.type != "declaration" or (found.is_type and name.type == "type_identifier"):
        return False
    arguments = _arguments_of(name)
    if arguments is not None and not arguments & values:
        return True
    return any(text_of(one) == "extern" for one in entity.children)


def _arguments_of(name: Node) -> set[str] | None:
    """For what is parsed as a function: the names that could be arguments instead of types.

    `std::mt19937 engine(seed);` is a variable if `seed` is one. None for any other variable.
    """
    if name.parent is None or name.parent.type != "function_declarator":
        return None
    parameters = name.parent.child_by_field_name("parameters")
    return set(re.findall(r"[(,]\s*(?:\w+::)*(\w+)\s*(?=[,)*&(\[])", text_of(parameters or name)))


def _parameter_types(name: Node) -> str:
    parameters = name.parent and name.parent.child_by_field_name("parameters")
    types = (
        (one.child_by_field_name("type") for one in parameters.named_children) if parameters else ()
    )
    return ",".join(re.sub(r"\s+", "", text_of(one)) for one in types if one)
