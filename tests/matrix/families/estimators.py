"""Any estimator of scikit-learn, fitted on a small problem."""

import inspect
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sweep import Case

with warnings.catch_warnings(action="ignore"):  # Later releases say that they need no enabling.
    import sklearn.experimental.enable_halving_search_cv
    import sklearn.experimental.enable_iterative_imputer  # noqa: F401

_SMALL = {"n_estimators": 3, "max_iter": 20, "n_components": 2, "random_state": 0}
_METHODS = [
    *("predict", "predict_proba", "decision_function", "transform", "score_samples"),
    *("kneighbors", "radius_neighbors", "apply", "mahalanobis"),
]


def _arguments(cls):
    name = cls.__name__
    classifier, regressor, grid = LogisticRegression(), Ridge(), {"C": [0.1, 1.0]}
    inner = regressor if "Regressor" in name else classifier
    if name == "FrozenEstimator":
        inner.fit(*_problem(name, inner))
    needed = {
        "estimator": inner,
        "estimators": [("one", inner), ("other", type(inner)(tol=0.1))],
        "param_grid": grid,
        "param_distributions": grid,
        "steps": [("scale", StandardScaler()), ("last", classifier)],
        "transformers": [("scale", StandardScaler(), [0, 1])],
        "transformer_list": [("scale", StandardScaler())],
        "dictionary": np.eye(4),
    }
    special = {
        "SelfTrainingClassifier": {"estimator": classifier},
        "TSNE": {"max_iter": 250, "perplexity": 5},
        "PatchExtractor": {"patch_size": (2, 2)},
        "LinearDiscriminantAnalysis": {"n_components": 1},
        "OrthogonalMatchingPursuitCV": {"max_iter": 3},
        "SpectralBiclustering": {"n_best": 2},
    }
    parameters = inspect.signature(cls).parameters
    return (
        {key: one for key, one in _SMALL.items() if key in parameters}
        | {key: needed[key] for key, one in parameters.items() if one.default is one.empty}
        | special.get(name, {})
    )


def _problem(name, estimator):
    """The arguments of `fit`."""
    tags = get_tags(estimator)
    x = np.random.default_rng(0).uniform(0, 4, (60, 4))
    y = (x[:, 0] + x[:, 1] > 4).astype(int)
    if tags.estimator_type == "regressor":
        y = x @ [1.0, 2, 3, 4] + y
    if name.startswith(("MultiOutput", "MultiTask", "PLS", "CCA")) or name.endswith("Chain"):
        y = np.stack([y, y[::-1]], axis=1)
    if name in ("LabelBinarizer", "LabelEncoder"):
        return (y,)
    if name == "MultiLabelBinarizer":
        return ([{"a", "b"}, {"c"}],)
    if name in ("DictVectorizer", "FeatureHasher"):
        return [{"a": 1, "b": 2}, {"c": 3}], None
    if name.endswith("Vectorizer"):
        return ["one small text", "and another text"], None
    if name == "PatchExtractor":
        return x.reshape(-1, 4, 4), None
    if name == "IsotonicRegression":
        return x[:, 0], y
    if tags.input_tags.pairwise:
        return x @ x.T, y
    return x.astype(int) if tags.input_tags.categorical else x, y


def fitted(cls):
    estimator = cls(**_arguments(cls))
    return estimator.fit(*_problem(cls.__name__, estimator))


def results(estimator):
    """Of each of its methods, and then of going on to learn, which writes to its arrays."""
    problem = _problem(type(estimator).__name__, estimator)
    found = {
        name: getattr(estimator, name)(problem[0]) for name in _METHODS if hasattr(estimator, name)
    }
    if hasattr(estimator, "partial_fit"):
        found["partial_fit"] = estimator.partial_fit(*problem)
    return found


def cases_for(classes):
    source = "from {0.__module__} import {0.__name__}\nvalue = fitted({0.__name__})"
    return {
        ("estimators", cls.__name__): Case(source.format(cls), "results(value)") for cls in classes
    }


_PIPELINE = Case(
    """
    import pandas as pd
    from sklearn import base, ensemble, pipeline, preprocessing
    class Centre(base.TransformerMixin, base.BaseEstimator):
        def fit(self, x, y=None, sample_weight=None):
            self.mean_ = x.mean()
            return self
        def transform(self, x): return x - self.mean_
        def get_feature_names_out(self, names=None): return names
    x = pd.DataFrame({"a": np.arange(9.0), "b": np.arange(9.0) % 3})
    steps = Centre(), preprocessing.FunctionTransformer(lambda x: 2 * x)
    model = pipeline.make_pipeline(*steps, ensemble.RandomForestRegressor(3, random_state=0))
    value = model.set_output(transform="pandas").fit(x, x["a"]), x
    """,
    "value[0].predict(value[1]), sklearn.clone(value[0]).fit(value[1], value[1]['b'])",
)
CASES = {"a pipeline with a notebook's own steps": _PIPELINE}
