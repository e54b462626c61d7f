"""Random programs give with us what they give with cloudpickle, with and without install().

The seed is fixed. IRONPICKLE_EXAMPLES sets how many programs are run in all.
"""

import contextlib
import os
import re
from typing import NamedTuple

import pytest
from differential import programs
from differential.sides import FAILED, Side
from hypothesis import HealthCheck, given, settings
from outline import is_about_memory

EXAMPLES = int(os.environ.get("IRONPICKLE_EXAMPLES", 700))


class Deliberate(NamedTuple):
    facts: str  # A pattern for the end of their keys.
    is_for_patched_picklers: bool = True


# In these facts we may differ from cloudpickle, if we then agree with a run that pickles nothing.
DELIBERATE = {
    "views of one array stay views": Deliberate(r" share|^edited.* elements", False),
    "an array keeps its layout": Deliberate(r" (contiguous|byte order|aligned|writeable)", False),
    "an array keeps its attributes": Deliberate(r" attributes of the array"),
    "an enum's member keeps its attributes": Deliberate(r" attributes of the member"),
    "closures that share a variable still do": Deliberate(r"\['peek'\](\(\)|\.__closure__).*"),
    "an exception keeps its text and its cause": Deliberate(r"\.args\[0\] value| cause"),
    "a class is as it was defined": Deliberate(
        r" (order of attributes|slots|has a __dict__|qualified name|members)"
    ),
    "a class loses what its sender deleted": Deliberate(r"\['spare'\] value"),
    "an unchanged class keeps its data": Deliberate(r"\['(scale|calls|memo|log)'\] value"),
}


def differences(ours, theirs, unpickled, since_change, is_patched):
    """`since_change` is `unpickled` without what the receiver did before a class last changed."""
    if FAILED in ours:
        return [ours[FAILED]]
    if FAILED in theirs:  # Then the sender is all that we can be held against.
        keys = [key for key in ours | unpickled if not is_about_memory(key) and "edited" not in key]
        theirs = unpickled
    else:
        keys = ours | theirs
    allowed = [one for one in DELIBERATE.values() if one.is_for_patched_picklers or not is_patched]
    return [
        f"{key}: {ours.get(key)}, against {theirs.get(key)}, and {unpickled.get(key)} if not sent"
        for key in keys
        if ours.get(key) != theirs.get(key)
        and not (
            theirs.get(key) != unpickled.get(key)
            and ours.get(key) == since_change.get(key)
            and any(re.search(f"({one.facts})$", key) for one in allowed)
        )
    ]


def faults_of(program, sides):
    stock, source, protocol = sides["cloudpickle"], program.source, program.protocol
    unpickled = stock.run(source, None)
    assert FAILED not in unpickled, unpickled[FAILED]
    since_change = dict(unpickled)
    for stretch in program.stretches[1:]:
        since_change |= stock.run(stretch, None)
    theirs = stock.run(source, "cloudpickle", protocol)

    faults = {}
    plain = sides["ironpickle"].run(source, "dumps", protocol)
    faults["dumps"] = differences(plain, theirs, unpickled, since_change, False)
    patched = sides["installed"].run(source, "cloudpickle", protocol)
    faults["install"] = differences(patched, theirs, unpickled, since_change, True)
    if protocol is None and FAILED not in plain:
        encoded = sides["ironpickle"].run(source, "Encoder")
        faults["Encoder, against dumps"] = differences(encoded, plain, plain, plain, False)
    return [f"{route}: {fault}" for route, found in faults.items() for fault in found]


def faults_of_pool(program, sides):
    before, after = (sides[name].run(program.source, None) for name in ("cloudpickle", "installed"))
    assert FAILED not in before, before[FAILED]
    return differences(after, before, before, before, True)


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(contextlib.closing(Side(name, tmp_path_factory.mktemp(name))))
            for name in ("cloudpickle", "ironpickle", "installed")
        }


def share_of_examples(percent):
    return settings(
        max_examples=max(EXAMPLES * percent // 100, 1),
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def require_none(faults):
    assert not faults, "\n".join(faults)


@share_of_examples(40)
@given(programs.objects())
def test_objects_functions_and_classes_arrive_as_with_cloudpickle(sides, program):
    require_none(faults_of(program, sides))


@share_of_examples(40)
@given(programs.arrays())
def test_arrays_and_their_views_arrive_and_change_as_with_cloudpickle(sides, program):
    require_none(faults_of(program, sides))


@share_of_examples(6)
@given(programs.frames())
def test_frames_and_those_derived_from_them_change_as_with_cloudpickle(sides, program):
    require_none(faults_of(program, sides))


@share_of_examples(6)
@given(programs.classes())
def test_a_class_that_is_sent_again_behaves_as_with_cloudpickle(sides, program):
    require_none(faults_of(program, sides))


@share_of_examples(8)
@given(programs.pools())
def test_a_pool_gives_the_same_results_after_install(sides, program):
    require_none(faults_of_pool(program, sides))


@pytest.mark.parametrize(
    ("key", "ours", "unpickled", "is_patched", "count"),
    [
        ("x contiguous", "kept", "kept", False, 0),
        ("x contiguous", "kept", "kept", True, 1),
        ("x contiguous", "neither", "kept", False, 1),
        ("x shape", "kept", "kept", False, 1),
    ],
)
def test_a_difference_passes_only_if_it_is_listed_and_is_the_senders_behaviour(
    key, ours, unpickled, is_patched, count
):
    local = {key: unpickled}
    assert len(differences({key: ours}, {key: "theirs"}, local, local, is_patched)) == count
