"""Learning without labels, beside the fastest peers. A gap below zero is in our favour."""

from importlib import import_module

import numpy as np
from harness import OURS, Race, main
from inputs import fashion, noisy
from sklearn import cluster, decomposition, linear_model, manifold, mixture, model_selection, neighbors
from sklearn.pipeline import make_pipeline

import foldwise as fw


def clumps(rows, columns, count, dtype=np.float64):
    """Correlated noise round centres that are close enough to overlap."""
    random = np.random.default_rng(1)
    centres = random.normal(size=(count, columns)) * 4 / np.sqrt(columns)
    return (noisy(rows, columns)[0] + centres[random.integers(count, size=rows)]).astype(dtype)


def kmeans(X, count, passes=20):
    """The same start and number of passes for all, and then every row's label."""
    import faiss
    from sklearnex import cluster as intelex

    def twin(library):
        return lambda: library.KMeans(count, init=X[:count], max_iter=passes, tol=0).fit(X).inertia_

    def by_faiss():
        rows, model = (
            X.astype(np.float32, copy=False),
            faiss.Kmeans(X.shape[1], count, niter=passes, max_points_per_centroid=len(X)),
        )
        model.train(rows, init_centroids=rows[:count])
        return model.assign(rows)[0].sum(dtype=float)

    return Race(
        {OURS: twin(fw), "intelex": twin(intelex), "faiss": by_faiss, "scikit-learn": twin(cluster)},
        relative,
        X.nbytes,
    )


def kmeans_by_default(X, count):
    from sklearnex import cluster as intelex

    def twin(library):
        return lambda: np.mean(
            [library.KMeans(count, random_state=seed).fit(X).inertia_ for seed in range(3)]
        )

    return Race({OURS: twin(fw), "intelex": twin(intelex), "scikit-learn": twin(cluster)}, relative, X.nbytes)


def pca(X, count):
    import faiss

    def by_faiss():
        rows, model = X.astype(np.float32, copy=False), faiss.PCAMatrix(X.shape[1], count)
        model.train(rows)
        return model.apply(rows)

    def twin(library):
        return lambda: library.PCA(count, random_state=0).fit_transform(X)

    contenders = {
        OURS: twin(fw),
        "intelex": lambda: twin(import_module("sklearnex.decomposition"))(),
        "faiss": by_faiss,
        "scikit-learn": twin(decomposition),
    }
    return Race(
        contenders, lambda ours, theirs: relative(theirs.var(axis=0).sum(), ours.var(axis=0).sum()), X.nbytes
    )


def relative(ours, theirs):
    return (ours - theirs) / abs(theirs)


def twins(name, library, X, **settings):
    contenders = {
        who: lambda one=one: getattr(one, name)(**settings).fit(X)
        for who, one in ((OURS, fw), ("scikit-learn", library))
    }
    return Race(
        contenders,
        lambda ours, theirs: relative(-ours.score(X), -theirs.score(X)) if hasattr(ours, "score") else 0,
        X.nbytes,
    )


def mixtures(X, count, kind="full"):
    """A k-means start and 20 steps."""
    return twins(
        "GaussianMixture",
        mixture,
        X,
        n_components=count,
        covariance_type=kind,
        tol=0,
        max_iter=20,
        random_state=0,
    )


def factors(rows, columns, count):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, count)) @ random.normal(size=(count, columns)) / 2
    X += random.normal(size=X.shape) * random.uniform(0.5, 2, columns)
    return twins("FactorAnalysis", decomposition, X, n_components=count)


def sources(rows, count):
    random = np.random.default_rng(0)
    return twins(
        "FastICA",
        decomposition,
        random.laplace(size=(rows, count)) @ random.normal(size=(count, count)),
        random_state=0,
    )


def tsne(rows):
    """Fashion-MNIST's 50 first components.

    The gap is in the share of each row's 10 neighbours that the map loses.
    """
    import openTSNE

    X = fw.PCA(50).fit_transform(fashion(rows)[0]).copy()

    def lost(places):
        true, found = (
            neighbors.NearestNeighbors().fit(one).kneighbors(one[:3000], 11)[1][:, 1:] for one in (X, places)
        )
        return 1 - np.mean(true[:, :, None] == found[:, None]) * 10

    contenders = {
        OURS: lambda: fw.TSNE(random_state=0).fit_transform(X),
        "openTSNE": lambda: np.asarray(openTSNE.TSNE(n_jobs=2, random_state=0).fit(X)),
        "scikit-learn": lambda: manifold.TSNE(n_jobs=2, random_state=0).fit_transform(X),
    }
    return Race(contenders, lambda ours, theirs: lost(ours) - lost(theirs), X.nbytes)


def searches(estimators, grid, *data):
    def run(search, estimator, **options):
        return search(estimator, grid, cv=model_selection.KFold(5), **options).fit(*data).best_score_

    contenders = {
        OURS: lambda: run(fw.GridSearchCV, estimators[0]),
        "scikit-learn": lambda: run(model_selection.GridSearchCV, estimators[1], n_jobs=2),
    }
    return Race(contenders, lambda ours, theirs: relative(-ours, -theirs))


def components_and_alphas(rows, columns):
    grid = {
        "pca__n_components": np.linspace(columns / 10, columns, 10).astype(int),
        "ridge__alpha": np.logspace(-2, 4, 13),
    }
    return searches(
        [make_pipeline(fw.PCA(), fw.Ridge()), make_pipeline(decomposition.PCA(), linear_model.Ridge())],
        grid,
        *noisy(rows, columns),
    )


CASES = {
    "k-means, 100,000 x 50, 10 centres": lambda: kmeans(clumps(100_000, 50, 10), 10),
    "k-means, 100,000 x 20, 200 centres": lambda: kmeans(clumps(100_000, 20, 50, np.float32), 200),
    "k-means, 20,000 images, 50 centres": lambda: kmeans(fashion(20_000, np.float32)[0], 50),
    "k-means, three default fits, 50,000 x 10": lambda: kmeans_by_default(clumps(50_000, 10, 20), 20),
    "k-means, three default fits, 200 x 10": lambda: kmeans_by_default(clumps(200, 10, 4), 4),
    "k-means, ten times 100,000 x 50": lambda: kmeans(clumps(1_000_000, 50, 10), 10),
    "PCA, 100,000 x 50 to 10": lambda: pca(noisy(100_000, 50)[0], 10),
    "PCA, 20,000 images to 50": lambda: pca(fashion(20_000, np.float32)[0], 50),
    "PCA, 500 x 10,000 to 20": lambda: pca(noisy(500, 10_000)[0], 20),
    "PCA, 200 x 10 to 2": lambda: pca(noisy(200, 10)[0], 2),
    "Mixture, 50,000 x 20, 10 full": lambda: mixtures(clumps(50_000, 20, 10), 10),
    "Mixture, 50,000 x 3, 5 full": lambda: mixtures(clumps(50_000, 3, 5), 5),
    "Mixture, 50,000 x 50, 10 diagonal": lambda: mixtures(clumps(50_000, 50, 10), 10, "diag"),
    "Mixture, 500 x 5, 3 full": lambda: mixtures(clumps(500, 5, 3), 3),
    "Mixture, ten times 50,000 x 20": lambda: mixtures(clumps(500_000, 20, 10), 10),
    "Factors, 20,000 x 50, 5": lambda: factors(20_000, 50, 5),
    "Factors, 300 x 20, 3": lambda: factors(300, 20, 3),
    "ICA, 50,000 x 10": lambda: sources(50_000, 10),
    "Search over components and alphas, 10,000 x 100": lambda: components_and_alphas(10_000, 100),
    "Search over components and alphas, 500 x 30": lambda: components_and_alphas(500, 30),
    "Search over bandwidths, 3,000 x 5": lambda: searches(
        [fw.KernelDensity(), neighbors.KernelDensity()],
        {"bandwidth": np.geomspace(0.1, 3, 10)},
        clumps(3000, 5, 4),
    ),
    "t-SNE, 20,000 rows": lambda: tsne(20_000),
}

if __name__ == "__main__":
    main(CASES)
