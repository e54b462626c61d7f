"""Makes each variable of a cell one variable, in all the cells that use it.

A later cell is compiled with the earlier one's text, and so defines its variables again. C++ has
the means to merge definitions: an `inline` variable, and a static of an inline function, has one
name in every library, and a guard that runs its initialiser once. So each cell's variables are made
inline and exported, where they are first compiled and in every copy of that text:

    static std::mt19937 engine;    ->    __attribute__((visibility("default"), used)) inline ...

The dynamic loader would prefer the later library's own definition. So once that is linked,
`copies.py` makes its symbols for the earlier variables undefined.

The parser cannot reach every variable, such as one that a macro defines. The linker's table of
symbols shows those, and a cell that would get a second copy of one is refused.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ironpickle._compiled.cells import scopes
from ironpickle._compiled.cells.outline import Declaration, entity_of
from ironpickle._compiled.cells.scopes import text_of
from ironpickle._compiled.texts import Edit, inserted

_FUNCTIONS = "function_definition", "lambda_expression"
_LITERALS = re.compile(r"""(?:[-+*/(){}\s,.]|\d[\w.']*|"_*"|'_*'|true|false)*""")


def edits_for(source: str, declarations: list[Declaration], *, tagged: bool) -> list[Edit]:
    """With `tagged`, a global's symbol cannot be taken for one of libc's, such as `step`."""
    edits: list[Edit] = []
    only_declared = {one.key for one in declarations}
    with_statics = {name for one in declarations if holds_state(one) for name in one.names}
    for one in declarations:
        if one.node is None or one.has_own_linkage:
            continue
        entity, holders = entity_of(one.node), list(_holders_in(one))
        for holder in holders:
            attributes = ['visibility("default")']
            attributes += [] if _is_in_template(holder) else ["used"]
            is_global = holder == one.node and holder.type == "declaration" and not one.namespace
            if tagged and is_global and one.names and only_declared.isdisjoint(one.names):
                attributes.append('abi_tag("cell")')
            needs_inline = holder == entity and not _words_of(holder) & {"inline", "constexpr"}
            # g++ hides the statics of a function template that is called inline.
            needs_inline &= holder == one.node or holder.type == "declaration"
            first = next(it for it in holder.children if it.type != "attribute_declaration")
            text = f"__attribute__(({', '.join(attributes)})){' inline' * needs_inline}"
            edits.append(inserted(source, first.start_byte, text))
        if entity in holders or with_statics & {*one.names, one.key}:
            statics = (it for it in entity.children if text_of(it) == "static")
            edits += (Edit(it.start_byte, it.end_byte, " " * len("static")) for it in statics)
    return edits


def has_static_in_template(declarations: list[Declaration]) -> bool:
    return any(_is_in_template(holder) for one in declarations for holder in _holders_in(one))


def edits_for_classes(source: str, declarations: list[Declaration]) -> Iterator[Edit]:
    """An instance of a template is exported only if its class and its arguments are."""
    for one in declarations:
        entity = one.node and entity_of(one.node)
        is_class = entity and entity.type in ("class_specifier", "struct_specifier")
        if entity and is_class and one.is_type and not one.has_own_linkage:
            yield inserted(source, entity.children[0].end_byte, ' [[gnu::visibility("default")]]')


def holds_state(declaration: Declaration) -> bool:
    return any(_holders_in(declaration))


def _words_of(node: Node) -> set[str]:
    kinds = "storage_class_specifier", "type_qualifier"
    return {text_of(one) for one in node.children if one.type in kinds}


def _holders_in(declaration: Declaration) -> Iterator[Node]:
    """The variables that it defines, and the functions that have statics."""
    if declaration.node is None:
        return
    entity = entity_of(declaration.node)
    is_member = len(declaration.subject) > 1 and not _has_parameters(entity)
    is_variable = entity.type == "declaration" and (declaration.values or is_member)
    if is_variable and not _is_constant(entity) and "extern" not in _words_of(entity):
        declarators = entity.children_by_field_name("declarator")
        if not any("binding" in scopes.layers_of(one)[-1].type for one in declarators):
            yield entity
    waiting = [entity]
    while waiting:
        node = waiting.pop()
        if node.type == "function_definition" and _has_static(node):
            yield node
        elif node.type not in _FUNCTIONS:
            is_static = node.type == "field_declaration" and {"static", "inline"} <= _words_of(node)
            if is_static and not _has_parameters(node) and not _is_constant(node):
                yield node
            waiting += node.named_children


def _has_parameters(declaration: Node) -> bool:
    declarator = declaration.child_by_field_name("declarator")
    layers = scopes.layers_of(declarator) if declarator else []
    return len(layers) > 1 and layers[-2].type == "function_declarator"


def _has_static(function: Node) -> bool:
    waiting = function.children_by_field_name("body")
    while waiting:
        node = waiting.pop()
        is_static = node.type == "declaration" and _words_of(node) & {"static", "thread_local"}
        if is_static and not _is_constant(node):
            return True
        waiting += node.named_children
    return False


def _is_constant(declaration: Node) -> bool:
    """Whether a copy is as good as the original, and needs no code to initialise it."""
    words, kind = _words_of(declaration), declaration.child_by_field_name("type")
    declarators = declaration.children_by_field_name("declarator")
    is_number = kind is not None and kind.type in ("primitive_type", "sized_type_specifier")
    values = [one.child_by_field_name("value") for one in declarators]
    return "constexpr" in words or (
        "const" in words
        and is_number
        and all(value and _LITERALS.fullmatch(text_of(value)) for value in values)
        and not any(it.type[0] in "pr" for one in declarators for it in scopes.layers_of(one))
    )


def _is_in_template(node: Node) -> bool:
    parent = node.parent
    return parent is not None and (parent.type == "template_declaration" or _is_in_template(parent))
