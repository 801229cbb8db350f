"""`explore_table`: the structure of a table that has no target."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from foldwise.core import rules
from foldwise.core.arrays import Array, Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.threads import working
from foldwise.diagnostics.clusters import Clusters, find_clusters
from foldwise.diagnostics.dimension import FEWEST_ROWS, intrinsic_dimension
from foldwise.joint.anomalies import AnomalyDetector
from foldwise.learners.components.principal import PCA
from foldwise.learners.densities.generative import GenerativeClassifier
from foldwise.learners.maps.tsne import TSNE
from foldwise.selection.columns import Columns
from foldwise.selection.searches.sweeping import sweep
from foldwise.study.findings import shown
from foldwise.study.results.reported import file_name, stated
from foldwise.study.unlabelled.described import Unlabelled
from foldwise.study.unlabelled.exploration import MOST_ODD_ROWS, Dimensions, Exploration, Group, OddRow
from foldwise.tables.values.table import counted

_MOST_ROWS, _MOST_AXES, _MOST_CELLS = 5000, 50, 2 * 10**8
_FENCE = 2.5
"""An odd row's log distance is this many interquartile ranges past the upper quartile."""
_NEAREST_ODD = 2.0
"""In the detector's units, about 1.4 standard deviations.

In few columns, nearer rows pass the fence by chance.
"""


def explore_table(
    source: Any,
    *,
    drop: Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    sheet: str | int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Exploration:
    """How many dimensions a table has, which clusters, which odd rows, and a map.

    Options are as for `fit_table`.
    """
    drop = [drop] if isinstance(drop, str) else list(drop)
    arguments = stated(explore_table, locals())
    rules.whole(0).check("explore", "seed", seed)
    given = Unlabelled.read(source, drop, roles, sheet)
    columns, random = given.columns, np.random.default_rng(seed)
    if (count := len(columns.matrix)) < FEWEST_ROWS:
        raise InputError(
            f"{given.table.name} has only {counted(count, 'row')}. At least {FEWEST_ROWS} are needed."
        )
    if count * sum(min(len(columns.levels.get(name, "x")), 20) for name in columns.names) > _MOST_CELLS:
        raise InputError(
            f"{given.table.name} makes over {_MOST_CELLS:,} cells once encoded. Explore a sample of it."
        )
    some, (every, owners) = np.sort(random.permutation(count)[:_MOST_ROWS]), columns.encoded(np.arange(count))
    with working(n_jobs):
        measured, gaps = _measurements(columns, random) or (every, np.zeros(every.shape, bool))
        clusters = find_clusters(measured, seed=seed)
        labels = _labels(clusters, measured, gaps)
        detector = AnomalyDetector(random_state=seed).fit(_for_oddness(columns, every, owners))
        distances = -detector.held_out_scores_
        odd = _odd_rows(detector, columns, every, owners)
        mapped = np.where(gaps, clusters.model.cluster_centers_[labels], measured)
        places = _map(mapped if mapped.shape[1] > 1 else every.clip(-6, 6), some, seed)
        labels = np.argsort(np.argsort(-np.bincount(labels, minlength=clusters.n_clusters), kind="stable"))[
            labels
        ]
        dimensions = _dimensions(measured[some], seed)
    groups = [
        _described(columns, labels == label)
        for label in range(clusters.n_clusters * (clusters.n_clusters > 1))
    ]
    return Exploration(
        given.schema.roles,
        dimensions,
        clusters,
        groups,
        labels,
        odd,
        distances,
        places,
        given.notes,
        seed,
        file_name(source),
        arguments,
    )


def _measurements(columns: Columns, random: Any) -> tuple[Floats, Array] | None:
    """The numbers, standardized so that no long tail or rounding passes for a cluster, and their gaps."""
    found, gaps = [], []
    for name, values in zip(columns.names, columns.matrix.T, strict=True):
        known = values[~np.isnan(values)]
        if name not in columns.levels and len(distinct := np.unique(known)) > 2:
            # A missing cell takes another row's value, since a pile at the mean would be a cluster too.
            gaps.append(np.isnan(values))
            values = np.where(np.isnan(values), random.choice(known, len(values)), values)
            values = values + np.median(np.diff(distinct)) * random.uniform(-0.5, 0.5, len(values))
            low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
            tamed = np.arcsinh((values - middle) / (high - low or 1.0))
            found.append((tamed - tamed.mean()) / (tamed.std() or 1.0))
    return (np.column_stack(found), np.column_stack(gaps)) if found else None


def _labels(clusters: Clusters, measured: Floats, gaps: Array) -> Rows:
    """A row with gaps goes by the cells that it has."""
    labels, incomplete = clusters.labels.copy(), gaps.any(axis=1)
    if incomplete.any():
        judge = GenerativeClassifier(covariance_type="spherical", pooling=1.0).fit(measured, labels)
        labels[incomplete] = judge.predict(np.where(gaps, np.nan, measured)[incomplete])
    return labels


def _dimensions(X: Floats, seed: int) -> Dimensions:
    shares = PCA().fit(X).explained_variance_ratio_
    counts = list(range(min(X.shape[1] - 1, len(X) // 2, _MOST_AXES) + 1))
    found = sweep(PCA(), {"n_components": counts}, X, nested=False, seed=seed, progress=False)
    intrinsic = intrinsic_dimension(X).value if len(np.unique(X, axis=0)) >= FEWEST_ROWS else np.nan
    most = int(np.searchsorted(shares.cumsum(), 0.9) + 1)
    return Dimensions(
        X.shape[1], min(most, len(shares)), counts[found.tied[0]], intrinsic, shares[:_MOST_AXES].tolist()
    )


def _map(X: Floats, some: Rows, seed: int) -> Floats:
    """Drawn from some rows, and the others placed on it."""
    if X.shape[1] > _MOST_AXES:
        X = PCA(min(_MOST_AXES, len(some))).fit(X[some]).transform(X)
    drawn = TSNE(perplexity=min(30, len(some) / 4), max_iter=600, random_state=seed).fit(X[some])
    places = drawn.transform(X) if len(some) < len(X) else drawn.embedding_
    places[some] = drawn.embedding_
    return places


def _for_oddness(columns: Columns, every: Floats, owners: Rows) -> Floats:
    """With the numbers as they are, so that the detector sees which are missing.

    A category of very many levels is left out, since there a rare one is the rule.
    """
    is_number = ~np.isin(owners, columns.categorical)
    every = every * np.array([len(columns.levels.get(name, ())) <= 20 for name in columns.names])[owners]
    return np.where(is_number, columns.matrix[:, owners], every)


def _odd_rows(detector: AnomalyDetector, columns: Columns, every: Floats, owners: Rows) -> list[OddRow]:
    distances = -detector.held_out_scores_
    if not (distances > 0).any():
        return []
    low, middle, high = np.quantile(distances[distances > 0], [0.25, 0.5, 0.75])
    rows = np.argsort(-distances, kind="stable")[:MOST_ODD_ROWS]
    rows = rows[distances[rows] > max(high * (high / low) ** _FENCE, 1.5 * middle, _NEAREST_ODD)]
    found = []
    for row, shares in zip(
        rows, detector.explain(_for_oddness(columns, every, owners)[rows]) if len(rows) else (), strict=True
    ):
        shares = np.bincount(owners, shares)
        leading = [at for at in np.argsort(-shares)[:3] if shares[at] >= shares.max() / 2]
        cells = {columns.names[at]: columns.cell(row, columns.names[at]) for at in leading}
        found.append(OddRow(int(row) + 1, float(distances[row] / middle), cells))
    return found


def _described(columns: Columns, inside: Any) -> Group:
    """By the columns whose values inside are most easily told from those outside."""
    traits = []
    for name, values in zip(columns.names, columns.matrix.T, strict=True):
        own, rest = (values[side & ~np.isnan(values)] for side in (inside, ~inside))
        if not (len(own) and len(rest)):
            continue
        if name in columns.levels:
            shares = [
                np.bincount(side[side >= 0].astype(np.intp), minlength=len(columns.levels[name])) / len(side)
                for side in (own, rest)
            ]
            level = int(np.argmax(shares[0] - shares[1]))
            here, there = shares[0][level], shares[1][level]
            traits.append(
                (
                    here - there,
                    name,
                    f"{name} is {columns.levels[name][level]} ({here:.0%}; elsewhere {there:.0%})",
                )
            )
        else:
            rest = np.sort(rest)
            lead = np.mean(np.searchsorted(rest, own) + np.searchsorted(rest, own, "right")) / len(rest) - 1
            medians = f"median {shown(np.median(own))}; elsewhere {shown(np.median(rest))}"
            traits.append((abs(lead), name, f"{'high' if lead > 0 else 'low'} {name} ({medians})"))
    traits = [one for place, one in enumerate(sorted(traits, reverse=True)[:3]) if place == 0 or one[0] > 0.4]
    return Group(int(inside.sum()), [name for _, name, _ in traits], ", ".join(words for *_, words in traits))
