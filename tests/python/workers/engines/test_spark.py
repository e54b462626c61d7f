"""Spark, with an executor in a JVM of its own. One session runs all the cases."""

import json
import sys
import textwrap

import pytest
from engine_notebook import run_notebook
from engine_scenarios import SPARK, SPARK_OFFLINE, output_of_example
from network import Machine
from toolchain import ROOT

pytestmark = pytest.mark.slow

START = """
import pandas as pd
from pyspark.sql import functions

spark = start_spark("local-cluster[1,1,1024]")
context, numbers = spark.sparkContext, spark.range(3, numPartitions=1)
expected = [predict(x) for x in range(3)]

def column(function):
    return [row[0] for row in numbers.select(function("id")).collect()]
"""
CASES = {
    "an RDD's functions, data and results hold a notebook's classes": """
        assert context.range(3, numSlices=2).map(predict).collect() == expected
        models = context.parallelize([(x % 2, Model(x)) for x in range(4)], 2)
        best = models.reduceByKey(lambda a, b: max(a, b, key=lambda one: one.slope)).collectAsMap()
        assert {key: (type(one), one.slope) for key, one in best.items()} == {
            0: (Model, 2), 1: (Model, 3)
        }
    """,
    "a UDF and a pandas UDF run a notebook's model": """
        assert column(functions.udf(predict, "double")) == expected

        @functions.pandas_udf("double")
        def in_batches(xs: pd.Series) -> pd.Series:
            return pd.Series(model(xs.to_numpy("float64")))

        assert column(in_batches) == expected
    """,
    "a broadcast holds a model, for executors and for the driver": """
        shared = context.broadcast({"model": Model(3)})
        assert type(shared.value["model"]) is Model
        run = lambda x: shared.value["model"](np.full(1, float(x))).item()
        assert context.range(3).map(run).collect() == expected
        assert column(functions.udf(run, "double")) == expected
    """,
    "an executor follows install even if the function is a library's": """
        import operator
        [lock] = context.parallelize([threading.RLock], 1).map(operator.call).collect()
        assert lock.acquire(blocking=False)
    """,
    "what Java reads is as it was": """
        import array, datetime, decimal
        from pyspark.ml.linalg import Vectors
        from pyspark.mllib.stat import Statistics
        from pyspark.sql import Row

        row = Row(
            a=decimal.Decimal("1.5"), b=datetime.datetime(2020, 1, 2), c=datetime.date(2020, 1, 2),
            d=bytearray(b"x"), e={"k": [1.0]}, f=Row(g="é"), h=Vectors.dense(1, 2),
        )
        frame = spark.createDataFrame(context.parallelize([row], 1))
        assert frame.collect() == frame.rdd.map(lambda one: one).collect() == [row]
        same = functions.udf(lambda x: array.array("d", [x]), "array<double>", useArrow=False)
        assert column(same) == [[0], [1], [2]]
        rows = context.parallelize([np.ones(2), np.zeros(2)], 1)
        assert Statistics.colStats(rows).mean().tolist() == [0.5, 0.5]
        counter = context.accumulator(0)
        context.range(4).foreach(counter.add)
        assert counter.value == 6
    """,
    "a saved RDD holds its own plugin": """
        context.parallelize([Model(5)], 1).map(lambda one: one).saveAsPickleFile("/run/saved", 1)
        assert package in b"".join(one.read_bytes() for one in pathlib.Path("/run").glob("sa*/p*"))
        assert context.pickleFile("/run/saved").first().slope == 5
    """,
    "a refusal names the place": """
        rows = (x for x in ())
        try:
            context.range(1).map(lambda x: rows).collect()
        except ip.SaveError as error:
            assert "generator" in str(error) and "rows" in str(error)
        else:
            raise AssertionError("it was sent")
    """,
    # This comes last, and counts what all the others have sent.
    "a plugin crosses once": """
        assert len(commands) > 10 and len(broadcasts) > 1
        assert [package in one for one in commands + broadcasts].count(True) == 1
    """,
}
# It keeps what the JVM is given: each command, and each broadcast's file.
WATCH = """
package = sys.modules[Affine.__module__].__plugin__.package
commands, broadcasts = [], []
stock_dumps, stock_broadcast = pyspark.serializers.CloudPickleSerializer.dumps, context.broadcast

def dumps(self, obj):
    written = stock_dumps(self, obj)
    commands.extend([written] * (type(obj) is tuple))
    return written

def broadcast(value):
    made = stock_broadcast(value)
    broadcasts.append(pathlib.Path(made._path).read_bytes())
    return made

pyspark.serializers.CloudPickleSerializer.dumps, context.broadcast = dumps, broadcast
"""
RUN = """
import json, traceback
failures = {}
for name, source in cases.items():
    result = get_ipython().run_cell(source)
    error = result.error_before_exec or result.error_in_exec
    failures[name] = error and "".join(traceback.format_exception(error))
print("failures:", json.dumps(failures))
"""


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    cases = {name: textwrap.dedent(source) for name, source in CASES.items()}
    with Machine(tmp_path_factory.mktemp("spark"), **SPARK_OFFLINE) as machine:
        cells = "import sys", SPARK, START, WATCH, f"cases = {cases!r}", RUN
        printed = run_notebook(machine, tmp_path_factory, *cells)
    return json.loads(printed.rpartition("failures:")[2].splitlines()[0])


@pytest.mark.parametrize("sentence", CASES)
def test_that(failures, sentence):
    assert failures[sentence] is None, failures[sentence]


def test_the_example_runs(tmp_path):
    command = [sys.executable, ROOT / "examples/spark/on_spark.py"]
    assert output_of_example(command, tmp_path) == ["[0.0, 6.0, 12.0]"] * 2
