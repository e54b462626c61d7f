"""Spark runs a C++ layer in an RDD's function and in a UDF. Its plugin is sent only once."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession, functions

import ironpickle as ip

demo = ip.compile_plugin("""
struct Scale : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (double& v : y.values<double>()) v *= factor;
    return y;
  }
  double factor = 1;
};
""")
model = demo.Scale(factor=6)


def predict(x: int) -> float:
    return float(model(np.full(1, x, "float64"))[0])


with tempfile.NamedTemporaryFile() as hosts:
    # Spark would look up this machine's name, and listen on its real interfaces.
    Path(hosts.name).write_text("127.0.0.1 localhost")
    os.environ["JAVA_TOOL_OPTIONS"] = f"-Djdk.net.hosts.file={hosts.name}"
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        ip.install()
        print(spark.sparkContext.range(3).map(predict).collect())
        column = functions.udf(predict, "double")("id")
        print([row[0] for row in spark.range(3).select(column).collect()])
