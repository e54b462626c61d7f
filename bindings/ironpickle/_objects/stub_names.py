"""The names in a `.pyi` file.

A plugin may name a class `int`, a field after its own class, or a method `class`. In a stub, one
that is no identifier cannot be written at all, and any other hides its namesake from the
annotations around it. So a name that an annotation needs is replaced by a private alias wherever
the plugin has used it too:

    _Frame = Frame
    class Step:
        Frame: _Frame

That is known only once every member has been seen. Until then, text has markers in their place.
"""

import builtins
import keyword
import re
import unicodedata

_DOTTED = r"[A-Za-z_][\w.]*"
_MARKED = re.compile(r"\0(.*?)\0")


def is_usable(name: str) -> bool:
    """Whether source code that has it would mean this very name."""
    is_normal = unicodedata.normalize("NFKC", name) == name
    return name.isidentifier() and is_normal and not keyword.iskeyword(name)


def marked(annotation: str) -> str:
    """Takes full names, such as `typing.Any`, `int`, or those of `Names.of_class`."""
    return re.sub(_DOTTED, lambda one: one[0] if one[0] == "None" else f"\0{one[0]}\0", annotation)


class Names:
    def __init__(self, public: dict[str, object]) -> None:
        self._public = {one: name for name, one in public.items() if is_usable(name)}
        self.members: set[str] = set()
        # Each class that an annotation has named, and so must be in the file.
        self.classes: list[type] = []
        self._aliases: dict[str, str] = {}
        self._preamble: set[str] = set()

    def of_class(self, cls: type) -> str:
        if cls.__module__ == "ironpickle":
            return f"ironpickle.{cls.__name__}"
        if cls not in self.classes:
            self.classes.append(cls)
        return f"class.c{self.classes.index(cls)}"

    def defining(self, cls: type) -> str:
        """The marker for a class's own name, where it is defined."""
        return f"\0def.c{self.classes.index(cls)}\0"

    def resolve(self, text: str) -> tuple[list[str], str]:
        """The imports and aliases that the text needs, and the text without its markers."""
        text = _MARKED.sub(lambda one: self._spelling(one[1]), text)
        return sorted(self._preamble, key=lambda line: (not line.startswith("import "), line)), text

    def _spelling(self, full: str) -> str:
        module, _, name = full.rpartition(".")
        if module in ("class", "def"):
            return self._class_spelling(self.classes[int(name[1:])], full, module == "def")
        if not module and not hasattr(builtins, name):
            return self._spelling("typing.Any")
        if not self._is_taken(full.partition(".")[0]):
            self._preamble |= {f"import {module}"} if module else set()
            return full
        module = module or "builtins"
        alias = self._alias(module, module.replace(".", "_"))
        self._preamble.add(f"import {module} as {alias}")
        return f"{alias}.{name}"

    def _class_spelling(self, cls: type, full: str, is_definition: bool) -> str:
        public = self._public.get(cls)
        if public and (is_definition or public not in self.members):
            return public
        wish = re.sub(r"\W", "_", cls.__name__, flags=re.ASCII).strip("_")
        alias = self._alias(full.rpartition(".")[2] + " of the classes", wish or "Class")
        if public:
            self._preamble.add(f"{alias} = {public}")
        return alias

    def _is_taken(self, name: str) -> bool:
        return name in self.members or name in self._public.values()

    def _alias(self, key: str, wish: str) -> str:
        if key not in self._aliases:
            alias = f"_{wish}"
            while self._is_taken(alias) or alias in self._aliases.values():
                alias += "_"
            self._aliases[key] = alias
        return self._aliases[key]
