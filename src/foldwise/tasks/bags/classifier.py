"""A classifier of bags, which mixes a model of their likeness with one of their witnesses."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows, read_only
from foldwise.core.errors import InputError
from foldwise.core.part import Configured
from foldwise.core.required import require, require_array
from foldwise.core.rules import Rule
from foldwise.core.threads import each, working
from foldwise.core.validation import as_target
from foldwise.learners.densities.standard import Standard
from foldwise.learners.kernels.estimators import SVC
from foldwise.learners.kernels.features import NystromFeatures
from foldwise.learners.kernels.forms import rbf_kernel
from foldwise.learners.kernels.values import kernel_values
from foldwise.stats.wild import without_wild
from foldwise.tasks.bags.rows import Bags, as_bags, batches, names_differ, starts_of
from foldwise.tasks.bags.witnesses import bag_logits, fit_witnesses

_FARTHEST = 8
"""Standardized cells are clipped here, so that one stray value cannot decide a bag."""
_WITNESS_LANDMARKS = 100
_FOLDS, _ENOUGH_BAGS = 4, 500
"""To find the witnesses' share, folds are held out until so many bags have been."""


class MultiInstanceClassifier(ClassifierMixin, Configured):  # type: ignore[misc]
    """A classifier for bags: X is a list of 2-D arrays with the same columns, and y has a label for each.

    It standardizes the columns, and mixes the probabilities of two models:

    - *Likeness.* A bag is described by how close its nearest row comes to each of `n_landmarks` training
      rows (as in MILES), and `estimator` classifies that description. None is an RBF `SVC` with this `C`.
    - *Witness.* Each class scores each row, from its cells, their squares and kernel features, under a ridge
      penalty `alpha`. A bag's score is the soft maximum of its rows', so a single row can decide it.

    `witness_share` is the second model's part. "auto" weighs each share by its likelihood on training
    bags held out in turn, and `witness_share_` holds it. Closeness is exp(-gamma d), where d is the mean
    squared difference over the columns that vary. Time and memory are linear in the number of rows, beside
    what `estimator` needs for one row a bag.
    """

    rules: ClassVar[dict[str, Rule]] = {
        "estimator": rules.NONE
        | Rule(
            lambda one: hasattr(one, "predict_proba") and not isinstance(one, type),
            "a classifier with predict_proba",
        ),
        **dict.fromkeys(["C", "gamma", "alpha"], rules.POSITIVE),
        "witness_share": rules.one_of("auto") | rules.number(0, 1),
        "n_landmarks": rules.whole(1),
        "random_state": rules.SEED,
        "n_jobs": rules.JOBS,
    }
    classes_: Array

    def __init__(
        self,
        estimator: Any = None,
        *,
        C: float = 10.0,
        gamma: float = 1.0,
        alpha: float = 10.0,
        witness_share: float | str = "auto",
        n_landmarks: int = 500,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        self.check_parameters()
        bags, random = as_bags(X), check_random_state(self.random_state)
        if hasattr(y, "__len__") and len(y) != len(bags.sizes):
            raise InputError(
                f"X has {len(bags.sizes)} bags, but y has {len(y)} labels. Give one for each bag."
            )
        labels, classes = as_target(y, len(bags.sizes), self, several=False)
        if classes is None or len(classes) < 2:
            raise InputError("The bags hold only one class, and this learner needs at least 2 classes.")
        self._forget()
        self.classes_, self.n_features_in_ = classes, bags.X.shape[1]
        if bags.names is not None:
            self.feature_names_in_ = bags.names
        with working(self.n_jobs):
            chosen = random.permutation(len(bags.X))[: self.n_landmarks]
            Z = self._place_landmarks(bags, chosen)
            likeness, features = self._likeness(Z, bags.sizes), self._features(Z)
            share = self.witness_share
            if share == "auto":
                share = self._best_share(likeness, features, bags.sizes, labels, chosen, random)
            self.witness_share_ = float(share)
            self.estimator_ = self._inner().fit(likeness, labels) if share < 1 else None
            self.coef_, self.offsets_ = fit_witnesses(features, bags.sizes, labels, len(classes), self.alpha)
        return self

    def _place_landmarks(self, bags: Bags, chosen: Rows) -> Floats:
        """Fix the scaling and the landmarks. Returns the standardized rows."""
        rows = np.arange(len(bags.X))
        self.origin_, self.scale_ = Standard.of(read_only(without_wild(bags.X)), None, rows, False)
        Z = self._standardized(bags.X)
        self.gamma_ = float(self.gamma / max(np.count_nonzero(np.ptp(Z, axis=0)), 1))
        self.landmarks_ = Z[chosen]
        self.nystrom_ = NystromFeatures(self.gamma_, _WITNESS_LANDMARKS).fit(self.landmarks_)
        self.centre_ = self.nystrom_.transform(self.landmarks_).mean(axis=0)
        return Z

    def _standardized(self, X: Floats) -> Floats:
        return read_only(Standard(self.origin_, self.scale_).applied(X).clip(-_FARTHEST, _FARTHEST))

    def _likeness(self, Z: Floats, sizes: Rows) -> Array:
        """(bags, landmarks)."""
        landmarks = read_only(np.ascontiguousarray(self.landmarks_))
        form = rbf_kernel(self.gamma_, landmarks, np.arange(len(landmarks)), precise=False)

        def of_part(part: tuple[slice, slice]) -> Array:
            values = kernel_values(form, Z[part[1]], landmarks)
            return np.array([bag.max(axis=0) for bag in np.split(values, starts_of(sizes[part[0]])[1:])])

        return np.concatenate(each(of_part, batches(sizes, len(landmarks))))

    def _features(self, Z: Floats) -> Array:
        """What the witness model sees of each row.

        The factors set each kind's penalty: squares have long tails, and kernel features are small.
        """
        bumps = self.nystrom_.transform(Z)
        bumps -= self.centre_
        bumps *= 10
        return np.concatenate([Z, (Z * Z - 1) / 6, bumps], axis=1, dtype=np.float32)

    def _inner(self) -> Any:
        return SVC(C=self.C, probability=True) if self.estimator is None else clone(self.estimator)

    def _best_share(
        self, likeness: Array, features: Array, sizes: Rows, y: Rows, chosen: Rows, random: Any
    ) -> float:
        """The posterior mean, since the best share on a few dozen bags is mostly noise."""
        order = random.permutation(len(y))
        order = order[np.argsort(y[order], kind="stable")]
        fold_of = np.empty(len(y), np.intp)
        fold_of[order] = np.arange(len(y)) % _FOLDS
        fold_of[np.bincount(y)[y] == 1] = -1  # Every class must remain among the training bags.

        def chances_of_truth(fold: int) -> Floats:
            held = fold_of == fold
            rows, truth = np.repeat(held, sizes), (np.arange(held.sum()), y[held])
            # A new bag holds no landmark, so a held-out one must not.
            seen = likeness if rows[chosen].all() else likeness[:, ~rows[chosen]]
            alike = self._inner().fit(seen[~held], y[~held]).predict_proba(seen[held])
            witness = fit_witnesses(features[~rows], sizes[~held], y[~held], len(self.classes_), self.alpha)
            witnessed = softmax(bag_logits(*witness, features[rows], sizes[held])[0].T, axis=1)
            return np.array([alike[truth], witnessed[truth]])

        folds = np.unique(fold_of[fold_of >= 0])[: -(-_FOLDS * _ENOUGH_BAGS // len(y))]
        if not len(folds):
            return 0.5
        chances = np.hstack(each(chances_of_truth, folds.tolist())) + 1e-9
        shares = np.linspace(0, 1, 101)
        likelihoods = np.log(np.column_stack([1 - shares, shares]) @ chances).sum(axis=1)
        return round(float(softmax(likelihoods) @ shares), 2)

    def _rows(self, X: Any) -> tuple[Floats, Rows]:
        """The standardized rows of some bags, and the bags' sizes."""
        check_is_fitted(self)
        bags = as_bags(X)
        if bags.X.shape[1] != self.n_features_in_:
            raise InputError(
                f"The bags have {bags.X.shape[1]} columns, but the model was fitted on {self.n_features_in_}."
            )
        if names_differ(bags.names, vars(self).get("feature_names_in_")):
            raise InputError(
                "The bags must have the columns that the model was fitted on, in the same order."
            )
        return self._standardized(bags.X), bags.sizes

    def predict_proba(self, X: Any) -> Floats:
        (Z, sizes), share = self._rows(X), self.witness_share_
        with working(self.n_jobs):
            logits = bag_logits(self.coef_, self.offsets_, self._features(Z), sizes)[0]
            mixed = share * softmax(logits.T, axis=1)
            if self.estimator_ is not None:
                mixed += (1 - share) * self.estimator_.predict_proba(self._likeness(Z, sizes))
        return np.asarray(mixed)

    def predict(self, X: Any) -> Array:
        positions = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[positions])

    def score_rows(self, X: Any) -> list[Floats]:
        """For each bag, (rows, classes): how strongly each row speaks for each class.

        These are the witness model's probabilities for a bag of that size made of copies of the row. They
        explain a prediction as far as `witness_share_` is high.
        """
        Z, sizes = self._rows(X)
        with working(self.n_jobs):
            logits = self._features(Z) @ self.coef_.T + self.offsets_[:, 0]
        logits += np.repeat(np.log(sizes), sizes)[:, None] * self.offsets_[:, 1]
        return np.split(softmax(logits, axis=1), starts_of(sizes)[1:])

    def check_fitted_state(self) -> None:
        width, classes, inner = self.n_features_in_, len(self.classes_), self.estimator_
        require(
            type(self.nystrom_) is NystromFeatures and self.nystrom_.n_features_in_ == width,
            "the kernel is not one",
        )
        bumps = self.nystrom_.whitening_.shape[1]
        require_array(self.centre_, np.float32, bumps)
        for array, *shape in (
            (self.origin_, width),
            (self.scale_, width),
            (self.landmarks_, len(self.landmarks_), width),
            (self.coef_, classes, 2 * width + bumps),
            (self.offsets_, classes, 2),
        ):
            require_array(array, np.float64, *shape)
            require(array.size and np.isfinite(array).all(), "an array is empty or not finite")
        require(self.gamma_ > 0 and (self.scale_ > 0).all(), "a scale is not positive")
        require(0 <= self.witness_share_ <= 1, "the share is not one")
        require(
            self.witness_share_ == 1 if inner is None else len(inner.classes_) == classes,
            "the inner model is for other classes",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
