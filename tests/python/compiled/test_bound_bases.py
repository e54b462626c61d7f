"""Declared classes that nobody has bound, and that derive from a class of a pybind11 module."""

import pytest
from once import built_once
from processes import python
from toolchain import IRONPICKLE, PYTHON, Toolchain

SOURCE = "plugin_hosts/envs.cpp"
COPIES = "[pickle.loads(one) for one in pickle.loads(data)]"
SEND = "send(pickle.dumps([ip.dumps(value), cloudpickle.dumps(value)]))"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    def build(folder):
        Toolchain().library(folder / "envs.so", SOURCE, *PYTHON, *IRONPICKLE)
        Toolchain().library(folder / "libmazes.so", SOURCE, "-DPLUGIN", *IRONPICKLE)

    return built_once(tmp_path_factory, "envs", build)


def test_what_a_factory_returns_arrives_as_the_bound_class_with_its_real_type(built):
    data = python(
        """
        import envs
        walk = envs.walk()
        walk.seed = 1000
        assert walk.reset() == 1101
        for twin in (copy.copy(walk), copy.deepcopy(walk)):
            assert type(twin) is envs.Env and envs.play(twin) == 1102
        value = walk, envs.Runner(walk), envs.Runner(envs.fixed()), envs.fixed()
        """,
        SEND,
        files=[built],
    )
    python(
        f"""
        for walk, runner, alone, fixed in {COPIES}:
            envs = sys.modules["envs"]
            assert type(walk) is type(fixed) is envs.Env and runner.env is walk
            assert [envs.play(one) for one in (walk, alone.env, fixed)] == [1102, 7, 7]
        """,
        data=data,
        files=[built / "envs.so"],
    )


def test_a_plugins_class_is_a_subclass_of_the_bound_one_and_keeps_its_members(built):
    data = python(
        """
        import envs, inspect
        mazes = ip.load_plugin("libmazes.so")
        assert list(inspect.signature(mazes.Maze).parameters) == ["walls"]
        maze = mazes.Maze(walls=3)
        maze.seed, maze.note = 10, "kept"
        assert isinstance(maze, envs.Env) and envs.play(maze) == maze.reset() == 13
        deep = mazes.Labyrinth(walls=5, next=envs.walk())
        assert isinstance(deep, mazes.Maze) and isinstance(deep.next, envs.Env)
        runner = envs.Runner(maze)
        del maze
        gc.collect()
        value = runner, deep, mazes.Maze
        """,
        SEND,
        files=[built],
    )
    python(
        f"""
        for runner, deep, Maze in {COPIES}:
            envs = sys.modules["envs"]
            assert (type(runner.env), runner.env.walls, runner.env.note) == (Maze, 3, "kept")
            played = map(envs.play, (runner.env, deep, deep.next, Maze(8)))
            assert list(played) == [13, -5, 101, 8]
        """,
        data=data,
        files=[built / "envs.so"],
    )


def test_a_python_subclass_of_such_a_class_travels_and_overrides_only_declared_virtuals(built):
    data = python(
        """
        import envs
        mazes = ip.load_plugin("libmazes.so")
        class Named(mazes.Maze):
            def __init__(self, name):
                super().__init__(len(name))
                self.name = name
            def step(self, action):
                return self.walls + super().step(action)
        with raises(TypeError, "Maze.reset", "IRONPICKLE_VIRTUALS"):
            class Unseen(mazes.Maze):
                def reset(self):
                    return 0
        named = Named("four")
        with raises(TypeError, "built already"):
            named.__init__("again")
        value, gone = envs.Runner(named), weakref.ref(Named("freed"))
        gc.collect()
        assert gone() is None
        """,
        SEND,
        files=[built],
    )
    python(
        f"""
        for runner in {COPIES}:
            assert (runner.env.name, runner.env.reset()) == ("four", 4)
            assert sys.modules["envs"].advance(runner.env) == 5
            assert type(runner.env)("seven").reset() == 5
        """,
        data=data,
        files=[built / "envs.so"],
    )


def test_the_binding_may_be_imported_after_the_plugin(built):
    data = python(
        """
        mazes = ip.load_plugin("libmazes.so")
        early = mazes.Maze(2)
        import envs
        assert envs.play(mazes.Maze(3)) == 3
        value = early, lambda: mazes.Maze(4).reset()
        """,
        SEND,
        files=[built],
    )
    python(
        f"assert [(early.reset(), call()) for early, call in {COPIES}] == [(2, 4)] * 2",
        data=data,
        files=[built / "envs.so"],
    )
