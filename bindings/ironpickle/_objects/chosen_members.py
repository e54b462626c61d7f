"""Which of a layer's members become a module's parameters, and which its buffers."""

from collections.abc import Iterable

from ironpickle._objects.layer_arrays import Member, can_share, is_floating

Names = Iterable[str] | None


def choose(
    title: str, members: dict[str, Member], parameters: Names, buffers: Names
) -> tuple[set[object], set[object]]:
    """The places of the parameters, and those of the buffers."""
    arrays = {name: one for name, one in members.items() if one.array.size and not one.is_number}

    def named(names: Iterable[str], only_floating: bool) -> set[object]:
        if isinstance(names, str):
            raise TypeError("parameters and buffers are lists of names. Put the name in a list.")
        places = set()
        for name in names:
            inside = [one for path, one in arrays.items() if path.startswith(f"{name}.")]
            found = [members[name]] if name in members else inside
            found = [one for one in found if is_floating(one.array) or not only_floating]
            if not found:
                kind = "floating-point array" if only_floating else "array"
                raise ValueError(
                    f"{title} has no {kind} named {name!r}. It has: {', '.join(members) or 'none'}."
                )
            places |= {one.place for one in found}
        return places

    kept = named(buffers or (), False)
    if parameters is not None:
        return named(parameters, True) - kept, kept
    kept |= {
        one.place for one in arrays.values() if not is_floating(one.array) and can_share(one.array)
    }
    return {one.place for one in arrays.values() if is_floating(one.array)} - kept, kept
