"""What cereal's users need from the compiler, the linker and Python. tests/cpp has the rest."""

import subprocess

import pytest
from processes import output_of, python
from toolchain import IRONPICKLE, PREFIX, Toolchain


@pytest.mark.parametrize(
    "compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)], ids=str
)
def test_a_cereal_function_may_be_instantiated_in_a_library(compiler, tmp_path):
    toolchain = Toolchain(compiler)
    toolchain.library(tmp_path / "libwidget.so", "widget.cpp", *IRONPICKLE)
    links = [f"-L{tmp_path}", "-lwidget", f"-Wl,-rpath,{tmp_path}:{PREFIX}/lib"]
    host = toolchain.run(tmp_path / "host", "widget.cpp", "-DHOST", *links, *IRONPICKLE)
    message = output_of([host, "save", "clock"])
    assert output_of([host, "load"], data=message) == b"clock dark3"


def test_a_call_of_get_user_data_that_cannot_see_ours_does_not_compile():
    source = """
    #define CEREAL_FUTURE_EXPERIMENTAL
    #include <cereal/cereal.hpp>
    #include <cereal/archives/adapters.hpp>
    template <class Archive>
    int read(Archive& archive) { return cereal::get_user_data<int>(archive); }

    #include <ironpickle/ironpickle.hpp>
    template int read(ironpickle::InputArchive&);
    """
    command = ["g++", "-std=c++20", "-fsyntax-only", IRONPICKLE[0], "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert errors.count("error") == 1, errors
    assert "include ironpickle.hpp before the code that calls cereal::get_user_data" in errors


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    (folder / "desk.cpp").write_text("""
    #include <ironpickle/ironpickle.hpp>

    enum class Access { read, write };
    template <class A> std::string save_minimal(const A&, const Access& access) {
      return access == Access::read ? "read" : "write";
    }
    template <class A> void load_minimal(const A&, Access& access, const std::string& name) {
      access = name == "read" ? Access::read : Access::write;
    }
    inline bool descending(int a, int b) { return a > b; }

    struct Desk {
      int first_in(const std::string& path) const;
      int first() const { return *scores.begin(); }
      std::vector<Access> rights;
      std::set<int, bool (*)(int, int)> scores{{1, 2}, descending};
    };
    IRONPICKLE_TYPE(Desk, "Desk", field("rights", &Desk::rights), field("scores", &Desk::scores),
                    method("first", &Desk::first), method("first_in", &Desk::first_in));
    IRONPICKLE_PLUGIN("desk");

    int Desk::first_in(const std::string& path) const {
      return ironpickle::restore<Desk>(path).first();
    }
    """)
    return Toolchain().library(folder / "libdesk.so", folder / "desk.cpp", *IRONPICKLE)


@pytest.mark.parametrize("pickler", ["ip", "pickle"])
def test_python_reads_and_assigns_such_enums_and_ordered_sets(desk, pickler):
    message = python(
        f"""
        desk = ip.load_plugin("libdesk.so").Desk()
        desk.rights, desk.scores = [1, 0], {{4, 6, 5}}
        assert desk.first() == copy.copy(desk).first() == copy.deepcopy(desk).first() == 6
        ip.save(dict(scores=[7, 9, 8]), "plain.ipk")
        assert desk.first_in("plain.ipk") == 9
        send({pickler}.dumps(desk))
        """,
        files=[desk],
    )
    python(
        """
        desk = pickle.loads(data)
        assert (list(desk.rights), set(desk.scores), desk.first()) == ([1, 0], {4, 5, 6}, 6)
        """,
        data=message,
    )
