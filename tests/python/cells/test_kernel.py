"""One notebook in a real Jupyter kernel, from its first cell to a crash."""

import contextlib
import pickle

import nbclient
import nbformat
import pytest
from processes import NO_COMPILER, python
from traitlets.config import Config

SHAPES = """%%cpp
#include <deque>
#include <random>
#define TWICE(x) (2 * (x))
constexpr int sides = 3;  // A private remark.
const int seed = 7;
std::mt19937 engine(seed);
static int step = 0;  // libc has a symbol of this name.
std::vector<int> history{1, 2};
thread_local std::string trail = "a";
static int next_id() { static int id = 0; return ++id; }
template <class T> struct Count { static inline int uses = 0; };
template <class T> T square(T x) { return x * x; }

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const { return 0; }
  static int calls;
  int corners = sides;
};
int Shape::calls = 0;
IRONPICKLE_VIRTUALS(Shape, area);
IRONPICKLE_TYPE(Shape, "Shape", field("corners", &Shape::corners));

std::vector<std::size_t> advance() {
  history.push_back(0);
  return {std::size_t(++step), history.size(), (trail += "b").size(), std::size_t(next_id()),
          std::size_t(++Count<int>::uses), std::size_t(++Shape::calls), engine() % 1000};
}
"""
VEC = "%%cpp\nstruct Vec { double x = 0, y = 0; };"
EDITED_VEC = """%%cpp
struct Extra {};
struct Vec { double z = 9, y = 0, x = 0; };
"""
SQUARE = """%%cpp
struct Square : Shape {
  double area() const override { return TWICE(square(corner.x)) + sides; }
  Vec corner;
};
Vec flipped(Vec v) { std::swap(v.x, v.y); return v; }
bool is_square(std::shared_ptr<Shape> shape) { return dynamic_cast<Square*>(shape.get()); }
auto advance_later() { return advance(); }
"""
# `step`, `seed` and `history` are its own here, and it has std::deque from the first cell.
NOISY = """%%cpp
struct Noisy {
  void say(int step) {
    std::deque<int> seed{step};
    printf("printf %d,", seed[0]);
    std::cout << " cout é\\n";
    std::cerr << "cerr " << history << '\\n';
  }
  void flood() { for (int i = 0; i != 30000; ++i) puts("a line"); }
  int crash(int index) {
    printf("last words");
    return reinterpret_cast<volatile int*>(history)[index];
  }
  long history = 0;
};
"""
CELLS = {
    "load": "%load_ext ironpickle\nimport pickle, sys, ironpickle as ip\n"
    "def keep(name, value): open(name, 'wb').write(pickle.dumps(value))",
    "shapes": SHAPES,
    "vec": VEC,
    "before": "first = advance()",
    "noisy": NOISY,
    "square": SQUARE,
    "types": "v, box = Vec(x=1, y=2), Square(corner=Vec(x=4))\n"
    "print(type(flipped(v)) is Vec, flipped(v).x, type(box.corner) is Vec, isinstance(box, Shape),"
    " is_square(box), is_square(Shape()), box.area())",
    "variables": "keep('variables', [first, advance_later(), advance(), advance_later()])",
    "send": "keep('message', ip.dumps([box, flipped]))\n"
    "carried = lambda value: sorted(one.name for one in ip.explain(value).carries)\n"
    "print(carried(box), carried(Noisy()))",
    "print": "for i in range(2):\n"
    "    print('before'); print('error', file=sys.stderr); Noisy().say(i)",
    "flood": "Noisy().flood()",
    "broken": "%%cpp\nstruct Vec { void broken() { square(std::string()); } };",
    "after_broken": "print(type(flipped(v)) is Vec)",
    "hold": "pair = {'v': v, 'box': box}\nother = [1]\nclass Mine(Square): pass",
    "thread": "import threading; idle = threading.Thread()",
    "edit": EDITED_VEC,
    "mixed": "flipped(Vec())",
    "mixed_in_cpp": "%%cpp\nbool both(Square, Vec) { return true; }",
    "early_move": "%cpp_reload",
    "square_again": SQUARE,
    "move": "%cpp_reload",
    "moved": "print(pair['v'] is v, type(v) is Vec, (v.x, v.y, v.z), pair['box'] is box,"
    " type(box) is Square, box.corner.x, issubclass(Mine, Square), carried(v))",
    "unchanged": SQUARE,
    # Its schema and its size are those of the build before.
    "same_layout": EDITED_VEC.replace("z = 9", "z = 8"),
    "mixed_again": "flipped(Vec())",
    "move_one": "%cpp_reload v",
    "crash": "Noisy().crash(0)",
}


class Run:
    def __init__(self, folder, cells):
        self.folder, self.outputs = folder, dict(zip(CELLS, cells, strict=True))

    def printed(self, cell, stream="stdout"):
        return "".join(one.text for one in self.outputs[cell] if one.get("name") == stream)

    def error(self, cell):
        (error,) = (one for one in self.outputs[cell] if one.output_type == "error")
        return error.evalue

    def kept(self, name):
        return pickle.loads((self.folder / name).read_bytes())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/k"})
    client = nbclient.NotebookClient(notebook, config=config, timeout=300, allow_errors=True)
    with contextlib.suppress(nbclient.exceptions.DeadKernelError):
        client.execute(cwd=folder)
    return Run(folder, [cell.outputs for cell in notebook.cells])


def test_a_new_cell_or_an_unchanged_one_says_nothing(run):
    for cell in "load", "shapes", "vec", "noisy", "square", "unchanged":
        assert run.outputs[cell] == []


def test_a_later_cell_has_the_earlier_ones_types_templates_constants_and_macros(run):
    assert run.printed("types") == "True 2.0 True True True False 35.0\n"


def test_each_kind_of_variable_is_one_variable_and_is_initialised_once(run):
    rounds = run.kept("variables")
    assert [one[:6] for one in rounds] == [[n, n + 2, n + 1, n, n, n] for n in (1, 2, 3, 4)]
    assert [one[6] for one in rounds] == [615, 892, 721, 286]


def test_an_object_travels_with_the_cells_that_it_needs_and_no_other(run):
    assert run.printed("send") == "['Shape', 'Square', 'Vec'] ['Noisy']\n"
    message = run.kept("message")
    assert b"private remark" not in message
    assert bytes(run.folder.parent) not in message
    python(
        "box, flipped = ip.loads(data)",
        "assert box.area() == 35 and flipped(box.corner).y == 4",
        "assert type(flipped(box.corner)) is type(box.corner)",
        data=message,
        env=NO_COMPILER,
    )


def test_what_cpp_prints_shows_under_its_cell_in_order_with_pythons(run):
    assert run.printed("print") == "before\nprintf 0, cout é\nbefore\nprintf 1, cout é\n"
    assert run.printed("print", "stderr") == "error\ncerr 0\n" * 2
    assert run.printed("flood") == "a line\n" * 30000


def test_an_error_in_an_earlier_cells_template_shows_that_cells_line(run):
    error = run.error("broken")
    assert "In[2]:13:" in error
    assert "template <class T> T square(T x) { return x * x; }" in error
    assert "cell:2:" in error
    assert len(error.splitlines()) < 15, error


def test_a_cell_that_fails_changes_nothing(run):
    assert run.printed("after_broken") == "True\n"


def test_an_edit_names_what_is_left_behind(run):
    assert run.printed("edit").splitlines() == [
        "In[6] still uses the earlier Vec, in Square, flipped and is_square. Run those again.",
        "v, box, pair and Mine hold earlier C++ code. %cpp_reload moves them to the new.",
    ]


def test_two_builds_of_a_class_do_not_mix(run):
    assert "Vec comes from another build" in run.error("mixed")
    assert "compile again the code that takes it" in run.error("mixed")
    assert "Vec comes from another build" in run.error("mixed_again")
    assert "In[6] compiled it with the Vec of In[3]" in run.error("mixed_in_cpp")
    assert "the cell that defines 'Square' uses a type" in run.error("early_move")


def test_one_step_moves_all_variables_with_their_sharing_under_the_same_plugin_name(run):
    assert run.printed("move") == "Moved v, box, pair and Mine.\n"
    assert run.printed("moved") == "True True (1.0, 2.0, 9.0) True True 4.0 True ['Vec']\n"


def test_moving_one_variable_names_those_that_stay_behind(run):
    assert run.printed("move_one").startswith("Moved v. Left with the earlier objects")
    assert "pair" in run.printed("move_one")


def test_a_crash_shows_its_function_and_line_under_the_cell(run):
    assert run.printed("crash") == "last words"
    report = run.printed("crash", "stderr")
    assert report.count("segmentation fault") == 1
    assert "crash" in report
    assert "line 12 of the cell Noisy\n    return reinterpret_cast" in report
