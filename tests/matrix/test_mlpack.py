"""mlpack 4's models, as they are, predict the same in a fresh process."""

import pytest
from environments import environment
from processes import output_of
from toolchain import IRONPICKLE, PREFIX, ROOT, Toolchain

MLPACK = ROOT / "build/conda/mlpack"

# It is not a file of its own, since the linters have no mlpack.
PROGRAM = r"""
#include <ironpickle/ironpickle.hpp>

#define MLPACK_ENABLE_ANN_SERIALIZATION
#include <mlpack/core.hpp>
#include <mlpack/methods/ann.hpp>
#include <mlpack/methods/decision_tree.hpp>
#include <mlpack/methods/neighbor_search.hpp>
#include <mlpack/methods/random_forest.hpp>

namespace ip = ironpickle;
using Labels = arma::Row<std::size_t>;
using Network = mlpack::FFN<mlpack::MeanSquaredError>;

arma::mat points(std::size_t count, double step) {
  return arma::reshape(arma::sin(arma::square(arma::regspace(1, 3 * count)) * step), 3, count);
}
const arma::mat known = points(120, 0.7), unknown = points(30, 0.3);
const Labels labels = arma::conv_to<Labels>::from(known.row(0) + known.row(1) > known.row(2));

void train(mlpack::DecisionTree<>& tree) { tree.Train(known, labels, 2, 3); }
void train(mlpack::RandomForest<>& forest) { forest.Train(known, labels, 2, 5, 3); }
void train(mlpack::KNN& search) { search.Train(known); }
void train(Network& network) {
  network.Add<mlpack::Linear>(6);
  network.Add<mlpack::TanH>();
  network.Add<mlpack::Linear>(1);
  ens::Adam optimizer(0.05, 20, 0.9, 0.999, 1e-8, 600);
  network.Train(known, arma::conv_to<arma::mat>::from(labels), optimizer);
}

arma::mat predict(auto& classifier) {
  Labels classes;
  arma::mat probabilities;
  classifier.Classify(unknown, classes, probabilities);
  return probabilities;
}
arma::mat predict(mlpack::KNN& search) {
  arma::Mat<std::size_t> neighbours;
  arma::mat distances;
  search.Search(unknown, 3, neighbours, distances);
  return arma::join_cols(arma::conv_to<arma::mat>::from(neighbours), distances);
}
arma::mat predict(Network& network) {
  arma::mat outputs;
  network.Predict(unknown, outputs);
  return outputs;
}

// It prints one line of predictions. A saver then prints the message, which a loader reads.
template <class Model>
void run(bool saves) {
  const auto print = [](Model& model) {
    for (const double number : predict(model)) std::cout << std::hexfloat << number << ' ';
    std::cout << '\n';
  };
  if (saves) {
    Model model;
    train(model);
    print(model);
    const ip::Bytes bytes = ip::dumps(model);
    std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  } else {
    const std::string bytes(std::istreambuf_iterator<char>(std::cin), {});
    Model model = ip::loads<Model>(std::as_bytes(std::span(bytes)));
    print(model);
  }
}

int main(int, char** arguments) {
  const std::string model = arguments[1];
  const bool saves = arguments[2] == std::string("save");
  if (model == "tree") run<mlpack::DecisionTree<>>(saves);
  if (model == "forest") run<mlpack::RandomForest<>>(saves);
  if (model == "knn") run<mlpack::KNN>(saves);
  if (model == "network") run<Network>(saves);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    environment(MLPACK, "mlpack=4.7.0")
    folder = tmp_path_factory.mktemp("mlpack")
    (folder / "models.cpp").write_text(PROGRAM)
    return Toolchain().run(
        folder / "models",
        folder / "models.cpp",
        *("-O0", "-w", "-DARMA_DONT_USE_WRAPPER", f"-idirafter{MLPACK}/include"),
        *(*IRONPICKLE, MLPACK / "lib/libopenblas.so", f"-Wl,-rpath,{PREFIX}/lib:{MLPACK}/lib"),
    )


@pytest.mark.parametrize("model", ["tree", "forest", "knn", "network"])
def test_a_model_predicts_the_same_in_a_fresh_process(program, model):
    predictions, message = output_of([program, model, "save"]).split(b"\n", 1)
    assert len(set(predictions.split())) > 1
    assert output_of([program, model, "load"], data=message) == predictions + b"\n"
