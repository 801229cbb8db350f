"""Run scikit-learn's own tests, as installed with it, on foldwise's twins, and count how they end.

Arguments select the twins whose names hold one of them. Outcomes are kept in build/twins. `--again` reruns
only what did not pass, `--saved` runs nothing, and `--list` prints each failure. Each twin has a process of
its own, in which a pytest plugin makes the swap.
"""

import importlib
import inspect
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import sklearn
from sklearn.utils import all_estimators

import foldwise as fw
from foldwise.core.part import Configured

SAVED = Path(__file__).resolve().parents[1] / "build" / "twins"
SKLEARN = Path(sklearn.__file__).parent
SECONDS_PER_TEST = 90
KINDS = ["passed", "refused", "private", "wording", "other"]

# A twin's package, then its test modules there.
SUITES = {
    "LinearRegression": "linear_model base common",
    "Ridge": "linear_model ridge common",
    "Lasso": "linear_model coordinate_descent sparse_coordinate_descent common",
    "ElasticNet": "linear_model coordinate_descent sparse_coordinate_descent common",
    "BayesianRidge": "linear_model bayes common",
    "LogisticRegression": "linear_model logistic common",
    "SVC": "svm svm sparse",
    "SVR": "svm svm sparse",
    "KNeighbors*": "neighbors neighbors neighbors_pipeline",
    "DecisionTree*": "tree tree export monotonic_tree",
    "RandomForest*": "ensemble forest",
    "HistGradientBoosting*": "ensemble._hist_gradient_boosting gradient_boosting warm_start"
    " monotonic_constraints",
    "MLP*": "neural_network mlp",
    "PCA": "decomposition pca",
    "FactorAnalysis": "decomposition factor_analysis",
    "FastICA": "decomposition fastica",
    "KMeans": "cluster k_means",
    "GaussianMixture": "mixture gaussian_mixture mixture",
    "KernelDensity": "neighbors kde",
    "TSNE": "manifold t_sne",
    "LabelSpreading": "semi_supervised label_propagation",
    "GridSearchCV": "model_selection search",
    "cross_val_score": "model_selection validation",
}
# The last row swaps all the learners at once, in the tests of what takes an estimator.
TOOLS = {
    "inspection": "partial_dependence permutation_importance",
    "feature_selection": "rfe from_model sequential",
    "ensemble": "voting stacking bagging weight_boosting",
    "": "calibration multiclass multioutput pipeline",
}
REFUSED = re.compile(
    r"supports no other value|foldwise does not|takes no callbacks|unexpected keyword argument"
)
PRIVATE = re.compile(r"(has no|have the) attribute '_[a-z]|expected sklearn\S+\._")
WORDING = re.compile(r"Regex pattern did not match")


def names_of(twin):
    return [twin.replace("*", kind) for kind in ("Classifier", "Regressor")] if "*" in twin else [twin]


def files_of(twin):
    package, _, modules = SUITES.get(twin, "").partition(" ")
    return [
        str(SKLEARN / package.replace(".", "/") / "tests" / f"test_{module}.py")
        for package, modules in ({package: modules} if package else TOOLS).items()
        for module in modules.split()
    ]


def saved_file(twin):
    return SAVED / f"{twin.strip('*')}.jsonl"


def outcomes(twin):
    """The latest of each test."""
    lines = saved_file(twin).read_text().splitlines() if saved_file(twin).exists() else []
    return {test: (kind, message) for test, kind, message in map(json.loads, lines)}


def mentions(value, ours, seen):
    """Whether a test, a parameter or anything that they name in their module leads to one of `ours`."""
    if id(value) in seen:
        return False
    seen[id(value)] = value
    if any(value is one or type(value) is one for one in ours.values()):
        return True
    if isinstance(value, dict):
        value = list(value.values())
    elif inspect.isfunction(value) and "test_" in value.__module__:
        value = inspect.unwrap(value)
        words = set(re.findall(r"\w+", inspect.getsource(value)))
        value = [value.__globals__.get(word, ours.get(word)) for word in words]
    elif hasattr(value, "steps") or hasattr(value, "func"):
        value = [*vars(value).values(), getattr(value, "func", None)]
    return isinstance(value, (list, tuple)) and any(mentions(one, ours, seen) for one in value)


def verdict(error):
    message = f"{type(error).__name__}: {error}"
    for kind, pattern in (("refused", REFUSED), ("private", PRIVATE), ("wording", WORDING)):
        if pattern.search(message):
            return kind, message
    return "other", message


class Swap:
    """Puts one twin in its original's place, and records the tests that reach it."""

    def __init__(self, twin, again):
        self.twin, self.used = twin, False
        twins = [twin] if twin in SUITES else [one for one in SUITES if "model_selection" not in SUITES[one]]
        packages = {name: re.split(r"\W", SUITES[one])[0] for one in twins for name in names_of(one)}
        self.ours = {name: getattr(fw, name) for name in packages}
        self.done = {test for test, (kind, _) in outcomes(twin).items() if kind in ("passed", "unused")}
        if not again:
            self.done = set()
            saved_file(twin).write_text("")
        all_estimators()  # scikit-learn's modules must find each other before the swap.
        self.homes = pytest.MonkeyPatch()
        for name, ours in self.ours.items():
            package = importlib.import_module(f"sklearn.{packages[name]}")
            self.homes.setattr(sys.modules[getattr(package, name).__module__], name, ours)
            setattr(package, name, ours)
        check = Configured.check_parameters

        def checked(learner):
            self.used = True
            check(learner)

        Configured.check_parameters = checked
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("Out of time"))

    def pytest_collection_modifyitems(self, items):
        # The tests have their imports, and scikit-learn's own code goes on with its own classes.
        self.homes.undo()

        def wanted(item):
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            return item.nodeid not in self.done and mentions([item.function, parameters], self.ours, {})

        items[:] = filter(wanted, items)

    def pytest_runtest_setup(self):
        self.used = not all(
            isinstance(one, type) and issubclass(one, Configured) for one in self.ours.values()
        )
        signal.alarm(SECONDS_PER_TEST)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        signal.alarm(SECONDS_PER_TEST if call.when == "setup" else 0)
        if report.failed:
            kind, message = verdict(call.excinfo.value)
            line = next((at.lineno + 1 for at in call.excinfo.traceback[::-1] if at.path == item.path), 0)
            message = f"line {line}: {message}"
        elif call.when == "call":
            kind, message = "passed" if self.used and report.passed else "unused", ""
        else:
            return report
        with saved_file(self.twin).open("a") as file:
            print(json.dumps([item.nodeid, kind, message[:600]]), file=file)
        return report


def run(twin, again):
    options = f"-qq --tb=no -rN --disable-warnings -p no:cacheprovider -p no:hypothesispytest -c {os.devnull}"
    places = [f"--rootdir={SKLEARN}", f"--confcutdir={SKLEARN}"]
    return pytest.main([*options.split(), *places, *files_of(twin)], plugins=[Swap(twin, again)])


def main(flags, wanted):
    SAVED.mkdir(parents=True, exist_ok=True)
    if "--inside" in flags:
        sys.exit(run(wanted[0], "--again" in flags))
    alone = {"SKLEARN_SKIP_NETWORK_TESTS": "1", "OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    print("| Twin | " + " | ".join(KINDS) + " |\n|---|" + "--:|" * len(KINDS))
    for twin in [*SUITES, "Tools"]:
        if wanted and not any(word in twin for word in wanted):
            continue
        if "--saved" not in flags:
            command = [sys.executable, __file__, "--inside", *flags, twin]
            child = subprocess.run(command, env=os.environ | alone, capture_output=True, text=True)
            if child.returncode not in (0, 1, 5):
                print(f"{twin} ended with status {child.returncode}:\n{child.stdout}{child.stderr}")
        results = outcomes(twin)
        counts = Counter(kind for kind, _ in results.values())
        print(f"| `{twin}` | " + " | ".join(str(counts[kind]) for kind in KINDS) + " |", flush=True)
        for test, (kind, message) in results.items():
            if message and "--list" in flags:
                print(f"    {kind} {test.partition('::')[2]} {' '.join(message.split())}")


if __name__ == "__main__":
    words = sys.argv[1:]
    main([word for word in words if word[0] == "-"], [word for word in words if word[0] != "-"])
