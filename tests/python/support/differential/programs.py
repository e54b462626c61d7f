"""Hypothesis's strategies for programs. sides.py says what a program may call."""

import math
import re
import textwrap
import warnings
from typing import NamedTuple

import ml_dtypes
import numpy as np
from differential import cells
from hypothesis import strategies as st


class Program(NamedTuple):
    source: str
    protocol: int | str | None = None
    # For each change to a class, the source up to the next one, without the earlier messages.
    stretches: tuple[str, ...] = ()

    def _repr_pretty_(self, printer, cycle):
        printer.text(f"protocol {self.protocol}:\n{self.source}")


_PROTOCOLS = st.sampled_from([None, None, None, 2, 4, "out of band"])
_SCALARS = st.one_of(
    st.sampled_from(["None", "True", "-0.0", "float('nan')", "2**70", "b'x' * 70_000"]),
    (st.integers() | st.text(max_size=3) | st.binary(max_size=3)).map(repr),
)
_SHAPES = st.sampled_from([(4,), (3, 4), (2, 3, 4), (4, 4), (1, 3), (0, 2), (), (40, 30)])


class _Notebook:
    """The cells so far, and what each variable is good for."""

    def __init__(self, draw):
        self.draw, self.cells, self.names = draw, [], []
        self.linkable, self.frames, self.arrays = [], [], {}
        self.can_return = True

    def pick(self, choices):
        return choices[self.draw(st.integers(0, len(choices) - 1))]

    def fill(self, template, earlier=None):
        new = len(self.names)
        words = {"v": f"v{new}", "C": f"C{new}"}
        for letter in "abn":
            if f"${letter}" in template:
                words[letter] = self.pick("0123" if letter == "n" else earlier or self.names)
        return re.sub(r"\$(\w)", lambda found: words[found[1]], textwrap.dedent(template).strip())

    def add(self, cell):
        self.cells.append(cell)
        self.names.append(f"v{len(self.names)}")
        return self.names[-1]

    def scalar(self):
        self.add(f"v{len(self.names)} = {self.draw(_SCALARS)}")

    def one_of(self, templates):
        template = self.pick(templates)
        name = self.add(self.fill(template))
        if templates is cells.OBJECTS:
            self.linkable.append(f"{name}.link = ")
        elif template.startswith("$v = [$a"):
            self.linkable.append(f"{name}[0] = ")
        elif template.startswith("$v = {'x'"):
            self.linkable.append(f"{name}['link'] = ")
        self.can_return &= templates is not cells.CLASSES_WITH_VALUES

    def link(self):
        """An early object gets a later one, which often closes a cycle."""
        if self.linkable:
            self.cells.append(self.pick(self.linkable) + self.pick(self.names[::-1]))

    def array(self):
        shape, dtype = self.draw(_SHAPES), self.pick(cells.DTYPES)
        numbers = f"np.arange(1, {math.prod(shape) + 1})"
        self._try_array(self.fill(f"$v = {numbers}.astype({dtype}).reshape({shape})"))

    def view(self):
        self._try_array(self.fill(self.pick(cells.VIEWS), list(self.arrays)))

    def _try_array(self, cell):
        variables = {"np": np, "ml_dtypes": ml_dtypes, **self.arrays}
        try:
            with warnings.catch_warnings(action="error"):
                exec(cell, variables)
        except (IndexError, TypeError, ValueError, Warning):
            return
        if isinstance(array := variables[f"v{len(self.names)}"], np.ndarray):
            self.arrays[self.add(cell)] = array

    def frame(self):
        template = cells.FRAME.format(self.pick(cells.COLUMNS), self.pick(cells.INDEXES))
        self.frames.append(self.add(self.fill(template)))

    def derived(self):
        self.frames.append(self.add(self.fill(self.pick(cells.DERIVED), self.frames)))

    def grow(self, steps, most):
        for _ in range(self.draw(st.integers(1, most))):
            step = self.pick(steps)
            step() if callable(step) else self.one_of(step)

    def some_names(self, names):
        left_out = self.draw(st.sets(st.sampled_from(names), max_size=len(names) - 1))
        chosen = [name for name in names if name not in left_out]
        return chosen[::-1] if self.draw(st.booleans()) else chosen

    def look_and_edit(self, names):
        """The receiver's code."""
        editable = [name for name in names if name in self.frames or name in self.arrays]
        if not editable:
            return "see('arrived', got)"
        name = self.pick(editable)
        if name in self.frames:
            edit = (
                f"{name}.iloc[(0,) * {name}.ndim] = {name}.iloc[(-1,) + (0,) * ({name}.ndim - 1)]"
            )
        else:
            edit = f"{name}.flags.writeable and np.copyto({name}, np.zeros((), {name}.dtype))"
        return f"see('arrived', got); {edit}; see('edited', got, ('elements', 'cells'))"

    def sent(self):
        names = self.some_names(self.names)
        if self.can_return and self.draw(st.integers(0, 4)) == 4:
            last = f"see('returned', send({_dict_of(names)}, 'reply = got'))"
        else:
            last = f"send({_dict_of(names)}, {self.look_and_edit(names)!r})"
        return Program("\n".join([*self.cells, last, ""]), self.draw(_PROTOCOLS))


def _dict_of(names):
    return f"dict({', '.join(f'{name}={name}' for name in names)})"


@st.composite
def objects(draw):
    book = _Notebook(draw)
    book.scalar()
    common = [cells.PLAIN, cells.FUNCTIONS, cells.OBJECTS, cells.CLOSED_OBJECTS, book.link]
    rare = [cells.EXCEPTIONS, cells.CLASSES_WITH_VALUES, cells.BEYOND_CLOUDPICKLE]
    book.grow([*common, *common, *rare, cells.PLAIN[:3], book.scalar, book.array], 7)
    return book.sent()


@st.composite
def arrays(draw):
    book = _Notebook(draw)
    book.array()
    holders = [cells.PLAIN[:3], cells.FUNCTIONS[:2], cells.OBJECTS[:5], [cells.ARRAY_SUBCLASS]]
    book.grow([*[book.view] * 14, book.array, *holders], 5)
    return book.sent()


@st.composite
def frames(draw):
    book = _Notebook(draw)
    book.frame()
    book.grow([*[book.derived] * 5, cells.OBJECTS[:1]], 2)
    return book.sent()


@st.composite
def pools(draw):
    """A pool pickles several tasks in one message, and its results too."""
    book = _Notebook(draw)
    if draw(st.integers(0, 4)) == 4:
        book.frame()
        book.grow([book.derived], 1)
    else:
        book.array()
        book.grow([book.view], 4)
    groups = [book.some_names(book.names) for _ in range(draw(st.integers(1, 3)))]
    tasks = ", ".join(f"({_dict_of(names)}, {book.look_and_edit(names)!r})" for names in groups)
    pool, work = book.pick([("multiprocessing", "work_on"), ("loky", "lambda x: work_on(x)")])
    last = f"""
    results = list(pool({pool!r})({work}, [{tasks}], chunksize={book.pick([3, 2, 1])}))
    see('seen', [facts for facts, _ in results], 'value')
    see('returned', [values for _, values in results])
    see('kept', {_dict_of(book.names)}, ('elements', 'cells'))
    """
    return Program("\n".join(book.cells) + textwrap.dedent(last))


_CLASSES = """\
FACTOR, TICKS, MODEL = 1, 0, None
def helper(): return 1
class Base:
    offset = 0
class Job(Base):
    scale, calls, memo, log, weights, spare, missing = 1, 0, {}, [], np.ones(2), 1, object()
    def label(self): return 0
    def count(self): Job.calls += 1
    def remember(self):
        self.memo.setdefault("y", (self.scale, self.offset, FACTOR, helper(), self.weights.sum()))
    def tick(self):
        global TICKS
        TICKS += 1
    def report(self):
        data = {name: repr(getattr(self, name)) for name in ("scale", "calls", "memo", "log")}
        others = self.label(), self.offset, FACTOR, TICKS, MODEL, helper(), self.weights.sum()
        return dict(data, others=repr(others), spare=hasattr(self, "spare"))
class Loader(Base):
    def load(self):
        global MODEL
        MODEL = FACTOR, TICKS, self.offset
        return MODEL
"""
_SENDERS_CHANGES = [
    "Job.scale = $n",
    "Job.scale, Job.memo = $n, {}",
    "Base.offset = $n",
    "Job.log.append($n)",
    "Job.weights[0] = $n",
    "Job.label = lambda self: $n",
    "FACTOR = $n",
    "def helper(): return $n",
    "del Job.spare",
    _CLASSES,
]
_RECEIVERS_CHANGES = [
    "pass",
    "job.count()",
    "job.remember()",
    "job.tick()",
    "job.log.append($n)",
    "type(job).scale = $n",
    "type(job).label = lambda self: $n",
    "type(job).added = $n",
]
# After one of these a method or its globals differ from the next message's, so no data stays.
_CHANGES_TO_METHODS = "job.tick()", ".label = ", "loader.load()"
_REPORT = (
    "first = globals().setdefault('first', job); see('$n', job.report()); "
    "see('$n more', [type(first) is type(job), first.label(), getattr(job, 'added', None)])"
)
_MESSAGES = [
    ("job=Job()", f"$change; {_REPORT}"),
    ("job=Job(), loader=Loader()", f"loader.load(); $change; {_REPORT}"),
    ("job=Job(), it=Job.missing", f"$change; {_REPORT}; see('$n same', it is job.missing)"),
    ("job=Job(), look=lambda: TICKS", f"$change; {_REPORT}; see('$n ticks', look())"),
    ("loader=Loader()", "see('$n loaded', loader.load())"),
]


@st.composite
def classes(draw):
    """Each change has a number of its own, so that no two results agree by chance."""
    changes = draw(st.lists(st.sampled_from(_SENDERS_CHANGES), max_size=2, unique=True))
    lines, unsent, stretches = [], [], []
    for change in [_CLASSES, *changes]:
        change = change.replace("$n", str(10 + len(lines)))
        lines.append(change)
        unsent.append(change)
        start = len(lines)
        for _ in range(draw(st.integers(1, 3))):
            values, code = draw(st.sampled_from(_MESSAGES))
            if "$change" in code:
                code = code.replace("$change", draw(st.sampled_from(_RECEIVERS_CHANGES)))
            lines.append(f"send(dict({values}), {code!r})".replace("$n", str(10 + len(lines))))
            if "job" in values and any(one in code for one in _CHANGES_TO_METHODS):
                stretches.append("\n".join([*unsent, *lines[start:], ""]))
                start = len(lines)
        stretches.append("\n".join([*unsent, *lines[start:], ""]))
    return Program("\n".join([*lines, ""]), stretches=tuple(stretches))
