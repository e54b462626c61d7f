"""Live objects move to a new build of their plugin, and replies leave plugins out."""

import collections
import copy
import functools
import gc
import shutil
import subprocess
import threading
import weakref

import numpy as np
import pytest
from network import without
from once import built_once
from processes import output_of, python
from toolchain import IRONPICKLE, PREFIX, ROOT, Toolchain, in_parallel

import ironpickle as ip

LINKED = [*IRONPICKLE, f"-Wl,-rpath,{PREFIX}/lib"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def build(folder):
        library = Toolchain().library
        in_parallel(
            lambda: library(folder / "one.so", "troupe.cpp", "-DBUILD=1", *IRONPICKLE),
            lambda: library(folder / "two.so", "troupe.cpp", "-DBUILD=2", *IRONPICKLE),
            lambda: Toolchain().run(folder / "host", "troupe_host.cpp", *LINKED),
        )
        links = "-DBUILD=1", "-Wl,--no-as-needed", "-l:one.so"
        library(folder / "liblinking.so", "deep.cpp", *links)

    return built_once(tmp_path_factory, "troupe", build)


@pytest.fixture
def one(folder):
    return ip.load_plugin(folder / "one.so")


@pytest.fixture
def two(folder):
    return ip.load_plugin(folder / "two.so")


def plain(build, state):
    player = build.Plain()
    player.state = state
    return player


def test_the_example_worker_goes_on_with_its_state_in_a_rebuilt_plugin(tmp_path):
    source, plugin = ROOT / "examples/reload", tmp_path / "host/libtally.so"
    program, _ = in_parallel(
        lambda: Toolchain().run(tmp_path / "actors", source / "actors.cpp", *LINKED),
        lambda: Toolchain().library(plugin, source / "tally.cpp", *IRONPICKLE),
    )
    worker = ["env", f"XDG_CACHE_HOME={tmp_path}/cache", program]
    blind = ["unshare", "--map-root-user", *without([plugin.parent], *worker)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, plugin, *blind], **pipes) as host:
        before = [host.stdout.readline() for _ in range(3)]
        Toolchain().library(plugin, source / "tally.cpp", "-DWITH_PEAK", *IRONPICKLE)
        after, _ = host.communicate("\n")
    assert "".join([*before, after]).splitlines() == [
        "worker: steps 1, total 1",
        "worker: steps 2, total 3",
        "Rebuild the plugin, and press Enter.",
        "worker: reloaded",
        "worker: steps 3, total 7, peak 4",
        "host: steps 4, total 10, peak 4",
    ]
    assert host.returncode == 0


class TestInCpp:
    @pytest.fixture
    def run(self, folder):
        def run(case, data=None):
            """A case that is given data has no plugin files."""
            files = [folder] if data is None else [folder / "host"]
            return output_of(["./host", case], data or b"", files)

        return run

    def test_state_sharing_and_cycles_move_and_the_hosts_objects_stay(self, run):
        run("graph")

    def test_cereal_types_unique_and_aliasing_pointers_and_classes_follow(self, run):
        run("holders")

    def test_the_closure_of_a_function_moves_and_that_of_a_lambda_says_that_it_cannot(self, run):
        run("closures")

    def test_a_failure_names_all_that_cannot_move_and_leaves_the_old_objects_as_they_were(
        self, run
    ):
        run("refusals")

    def test_a_worker_moves_to_a_build_from_a_message_and_has_no_local_one_to_prefer(self, run):
        run("receive", run("send"))

    def test_a_reply_leaves_out_only_what_the_peer_has_and_a_stranger_is_told_to_reset(self, run):
        run("strangers", run("replies"))

    def test_a_plugin_from_the_hosts_own_dlopen_is_refused_with_the_remedy(self, run):
        run("opened")

    def test_a_plugin_that_is_linked_goes_by_name(self, run):
        run("linked")


class Holder:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def test_what_leads_to_an_old_object_is_copied_and_all_else_stays_itself(one, two):
    a, b = plain(one, 1), plain(one, 2)
    a.partner, b.partner, a.weight = b, a, np.ones(1, np.float32)
    b.note = note = ["unrelated"]
    value = Holder(players={a: b}, lock=threading.Lock(), queue=collections.deque([a]))
    value.itself, a.owner = value, value

    moved = ip.reload(value, two)
    [(new_a, new_b)] = moved.players.items()
    assert (type(new_a), new_a.play(), new_b.play(), new_a.added) == (two.Plain, 201, 202, 7)
    assert new_a.partner is new_b
    assert new_b.partner is new_a is moved.queue[0]
    assert moved.itself is new_a.owner is moved is not value
    assert moved.lock is value.lock
    assert new_b.note is note
    assert np.shares_memory(new_a.weight, a.weight)
    assert (a.play(), a.partner, a.owner) == (101, b, value)
    assert ip.reload(moved, two) is moved


def test_functions_methods_weak_references_views_and_classes_follow(one, two):
    player, layer, cells = plain(one, 1), one.Shift(), np.empty(1, object)
    cells[0] = player
    value = Holder(
        calls=[lambda: player.play(), player.play, functools.partial(lambda p: p.play(), player)],
        weak=[weakref.ref(player), weakref.proxy(player), weakref.WeakValueDictionary(p=player)],
        kinds=[one, one.Plain, one.Mood.wild],
        cells=cells,
        scene=layer.scene,
        layer=layer,
    )
    moved = ip.reload(value, two.Plain)
    assert [call() for call in moved.calls] == [201] * 3
    reference, proxy, mapping = moved.weak
    assert reference() is mapping["p"] is moved.cells[0]
    assert proxy.play() == 201
    assert moved.kinds == [two, two.Plain, two.Mood.wild]
    moved.scene.lights = 4
    assert (moved.layer.scene.lights, layer.scene.lights) == (4, 0)


def test_a_python_subclass_moves_with_its_overrides_also_when_only_cpp_holds_it(one, two):
    class Twice(one.Shift):
        __slots__ = ("times",)

        def forward(self, x):
            return self.factor * super().forward(x)

        @property
        def factor(self):
            return super().__getattribute__("times")

    model = one.Shift()
    model.inner = Twice()
    model.inner.times = 2
    player, x = plain(one, 0), np.float32([10])
    model.inner.register_forward_hook(lambda layer, x, y, extra=player: y + extra.play())
    gc.collect()

    moved = ip.reload(model, two)
    assert (model(x)[0], moved(x)[0]) == (122, 224)
    assert type(moved.inner).__bases__ == (two.Shift,)
    assert Twice.__bases__ == (one.Shift,)


def test_overrides_of_any_virtual_and_the_plugins_functions_move(one, two):
    class Loud(one.Part):
        def speak(self):
            return 10 * super().speak()

    calling = one.Calling(False)
    calling.code = one.edition
    part, function, calling = ip.reload((Loud(), one.edition, calling), two.edition)
    assert (part.perform(), function, calling.play()) == (20, two.edition, 2)


def test_a_subclass_that_was_defined_again_on_the_new_build_is_the_one_that_it_gets(one, two):
    notebook = {"__name__": "notebook", "build": one}
    cell = "class Mine(build.Shift): edition = {}"
    exec(cell.format(1), notebook)
    old = notebook["Mine"]()
    first, second = ip.reload(old, two), ip.reload(old, two)
    assert (type(first), first.edition) == (type(second), 1)
    notebook["build"] = two
    exec(cell.format(2), notebook)
    assert type(ip.reload(old, two)) is notebook["Mine"]


def test_what_cannot_move_is_named_and_the_old_objects_are_untouched(one, two):
    class Clashing(one.Plain):
        added = 1

    class Still(one.Dance):
        pass

    class Copying(Holder):
        def __getstate__(self):
            return copy.deepcopy(vars(self))

    player = plain(one, 1)
    player.weight = np.ones(1, np.float32)
    for stuck, error, words in [
        (one.Retired(), ip.SchemaError, "'Retired'"),
        (one.Retired, ip.SchemaError, "no type 'Retired'"),
        (one.Calling(True), ip.SchemaError, "closures of lambdas cannot move"),
        (Clashing(), ip.SchemaError, "Clashing cannot replace Plain.added"),
        (Still(), ip.SchemaError, "Still: in the new build it must override turn"),
        (one.Part().rest, ip.SchemaError, "Part.rest, which the new build lacks"),
        (plain(one, -1), RuntimeError, "a negative state"),
        ((one for one in [player]), ip.SaveError, "cannot move a generator"),
        (threading.Thread(target=player.play), ip.SaveError, "cannot move a Thread"),
        (Copying(player=player), ip.SaveError, "has made it in the earlier build"),
    ]:
        with pytest.raises(error, match=words):
            ip.reload([player, stuck], two)
        assert (player.play(), player.weight[0]) == (101, 1)
    with pytest.raises(TypeError, match="expected the new build"):
        ip.reload(player, "two.so")


def test_a_build_under_another_name_is_refused_and_not_ignored(folder, tmp_path):
    renamed = (folder / "two.so").read_bytes().replace(b"troupe\0", b"troops\0")
    (tmp_path / "two.so").write_bytes(renamed)
    shutil.copy(folder / "one.so", tmp_path)
    python(
        """
        with raises(ip.SchemaError, "'troops'", "from the plugin 'troupe'", "IRONPICKLE_PLUGIN"):
            ip.reload(ip.load_plugin("one.so").Plain(), ip.load_plugin("two.so"))
        """,
        files=[tmp_path],
    )


def test_a_plugin_that_links_the_old_build_is_named(build):
    python(
        """
        derived, second = ip.load_plugin("first/libderived.so"), ip.load_plugin("second/libbase.so")
        cls = next(one for name, one in vars(derived).items() if name[0].isupper()
                   and one.__module__ == derived.__name__)
        with raises(ip.SchemaError, "links an earlier build", "pass it too"):
            ip.reload(cls, second)
        base = ip.load_plugin("first/libbase.so")
        assert ip.reload(second.Counter(7, second.Adder(1)), derived).__class__ is base.Counter
        """,
        files=[build.first.parent],
    )


def test_a_worker_with_no_files_reloads_and_its_reply_leaves_the_plugins_out(one, two):
    replies = ip.Decoder()
    requests = ip.Encoder(replies)
    messages = [requests.dumps(value) for value in ([plain(one, 1), one.Calling(False)], two)]
    answer = python(
        """
        requests = ip.Decoder()
        replies = ip.Encoder(requests)
        players, build = map(requests.loads, pickle.loads(data))
        with raises(ip.LoadError, "prefer_local_plugins", "reload"):
            ip.loads(ip.dumps(players), prefer_local_plugins=True)
        moved = ip.reload(players, build)
        reply = replies.dumps([*players, *moved])
        replies.reset()
        send(pickle.dumps([reply, replies.dumps(moved), ip.dumps(moved)]))
        """,
        data=ip.dumps(messages),
    )
    reply, after_reset, alone = ip.loads(answer)
    assert [player.play() for player in replies.loads(reply)] == [101, 105, 201, 205]
    assert len(reply) < 5000
    python(
        """
        reply, *whole = pickle.loads(data)
        with raises(ip.LoadError, "leaves out the plugin 'troupe'", "reset()"):
            ip.Decoder().loads(reply)
        assert [ip.Decoder().loads(one)[0].play() for one in whole] == [201, 201]
        """,
        data=ip.dumps([reply, alone, after_reset]),
    )
    assert len(after_reset) > 50_000


def test_a_reply_carries_a_plugin_that_the_peer_is_not_known_to_have(one):
    player, decoder = one.Plain(), ip.Decoder()
    decoder.loads(ip.dumps(player))
    assert len(ip.Encoder(decoder).dumps(player)) > 50_000
    decoder.loads(ip.Encoder().dumps(player))
    assert len(ip.Encoder(decoder).dumps(player)) < 5000
    decoder.loads(ip.Encoder().dumps(lambda: "from a peer that has restarted"))
    assert len(ip.Encoder(decoder).dumps(player)) > 50_000
