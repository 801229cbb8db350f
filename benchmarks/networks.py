"""Networks and linear SGD beside scikit-learn and PyTorch."""

import numpy as np
from harness import OURS, Race, main
from inputs import california, fashion, noisy, scattered
from sklearn import linear_model, model_selection, neural_network

import foldwise as fw
from foldwise import recipe

ALPHA = 1e-4


def to_88_percent(average, batch=200):
    """Adam at 0.001 on float32, until the first epoch after which 88% of the test images are right.

    Epochs to get there vary with the seed, so the time is the sum over three. The peers get centred pixels,
    which speeds them up. Testing is timed too. With `average`, foldwise and PyTorch test the mean
    weights of each epoch, which scikit-learn cannot.
    """
    import torch

    (X, y), (test, truth) = fashion(60_000, np.float32), fashion(10_000, np.float32, "t10k")
    centred, centred_test = X - X.mean(axis=0), test - X.mean(axis=0)

    def twin(kind, X, test, **more):
        epochs = []
        for seed in range(3):
            model = kind((256,), batch_size=batch, random_state=np.random.RandomState(seed), **more)
            while model.partial_fit(X, y, classes=range(10)).score(test, truth) < 0.88:
                pass
            epochs.append(len(model.loss_curve_))
        return epochs

    def in_torch():
        images, labels, epochs = torch.from_numpy(centred), torch.from_numpy(y), [0, 0, 0]
        for seed in range(3):
            torch.manual_seed(seed)
            net = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
            adam, accuracy = torch.optim.Adam(net.parameters(), 1e-3, fused=True), 0
            while accuracy < 0.88:
                tested = torch.optim.swa_utils.AveragedModel(net) if average else net
                for step, rows in enumerate(torch.randperm(len(y)).split(batch)):
                    adam.zero_grad()
                    torch.nn.functional.cross_entropy(
                        net(images.index_select(0, rows)), labels[rows]
                    ).backward()
                    adam.step()
                    if average and step > 100 and step % 5 == 0:
                        tested.update_parameters(net)
                with torch.no_grad():
                    accuracy = np.mean(tested(torch.from_numpy(centred_test)).argmax(1).numpy() == truth)
                epochs[seed] += 1
        return epochs

    def epochs_apart(ours, theirs):
        print(f"  epochs: {ours} and {theirs}")
        return abs(sum(ours) / sum(theirs) - 1)

    contenders = {
        OURS: lambda: twin(fw.MLPClassifier, X, test, average=average),
        "PyTorch": in_torch,
        "scikit-learn": lambda: twin(neural_network.MLPClassifier, centred, centred_test),
    }
    return Race(contenders, epochs_apart, X.nbytes)


def epochs(data, hidden, count=30):
    """scikit-learn gets float32, on which it is faster."""
    X, y = data
    name = "MLPClassifier" if y.dtype.kind == "i" else "MLPRegressor"
    settings = {"hidden_layer_sizes": hidden, "max_iter": count, "n_iter_no_change": count, "random_state": 0}
    singles = X.astype(np.float32), y if y.dtype.kind == "i" else y.astype(np.float32)
    contenders = {
        OURS: lambda: getattr(fw, name)(**settings).fit(X, y).loss_,
        "scikit-learn": lambda: getattr(neural_network, name)(**settings).fit(*singles).loss_,
    }
    return Race(contenders, lambda ours, theirs: abs(ours / theirs - 1), X.nbytes)


def search(data):
    grid = {"max_iter": [5, 10, 20, 40, 80], "alpha": [1e-4, 1.0]}

    def run(kind, learner, **options):
        return kind(learner(random_state=0), grid, **options).fit(*data).best_score_

    contenders = {
        OURS: lambda: run(fw.GridSearchCV, fw.MLPRegressor),
        "scikit-learn": lambda: run(model_selection.GridSearchCV, neural_network.MLPRegressor, n_jobs=2),
    }
    return Race(contenders, lambda ours, theirs: abs(ours - theirs))


def linear_sgd(data, within):
    """The fewest epochs that come `within` a share of the optimal objective.

    foldwise has its defaults, and scikit-learn the quickest of fifteen settings.
    """
    X, y = data
    classifies = y.dtype.kind == "i"
    kind = fw.RecipeClassifier if classifies else fw.RecipeRegressor

    def objective(model):
        scores, coef = X @ np.ravel(model.coef_) + model.intercept_, np.ravel(model.coef_)
        losses = np.logaddexp(0, scores) - y * scores if classifies else (scores - y) ** 2 / 2
        return losses.mean() + ALPHA * coef @ coef / 2

    def ours(count):
        return kind(
            penalty=recipe.L2(ALPHA), optimizer=recipe.SGD(), max_iter=count, tol=0, n_iter_no_change=count
        )

    def theirs(settings):
        if classifies:
            return lambda count: linear_model.SGDClassifier("log_loss", max_iter=count, **settings)
        return lambda count: linear_model.SGDRegressor(max_iter=count, **settings)

    goal = objective(kind(penalty=recipe.L2(ALPHA), optimizer=recipe.LBFGS()).fit(X, y)) * (1 + within)

    def quickest(makers):
        for count in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64):
            for make in makers:
                if objective(model := make(count).fit(X, y)) <= goal:
                    return model
        return None

    rates = [{"learning_rate": "optimal"}]
    rates += [
        {"learning_rate": "invscaling", "eta0": rate, "power_t": 0.25} for rate in (0.003, 0.01, 0.03, 0.1)
    ]
    rates += [
        {"learning_rate": "constant", "eta0": rate, "average": average}
        for average in (False, True)
        for rate in (0.0003, 0.001, 0.003, 0.01, 0.03)
    ]
    mine = quickest([ours])
    peer = quickest([theirs({"alpha": ALPHA, "tol": None, "random_state": 0, **rate}) for rate in rates])
    contenders = {OURS: lambda: mine.fit(X, y)}
    if mine is None:
        raise SystemExit("foldwise did not reach the objective in 64 epochs.")
    if peer is not None:
        contenders[f"scikit-learn in {peer.max_iter} epochs to our {mine.max_iter}"] = lambda: peer.fit(X, y)
    return Race(contenders, lambda ours, theirs: abs(objective(ours) / objective(theirs) - 1))


CASES = {
    "Fashion-MNIST to 88%": lambda: to_88_percent(average=False),
    "Fashion-MNIST to 88%, averaging": lambda: to_88_percent(average=True),
    "30 epochs, 3,000 x 20, 100 units": lambda: epochs(noisy(3000, 20), (100,)),
    "30 epochs, 5,000 x 30, 5 classes, 64 and 32 units": lambda: epochs(noisy(5000, 30, 5), (64, 32)),
    "30 epochs, 2,000 x 10, 2 classes, 32 units": lambda: epochs(noisy(2000, 10, 2), (32,)),
    "30 epochs, 200 x 10, 100 units": lambda: epochs(noisy(200, 10), (100,)),
    "30 epochs, California, 100 units": lambda: epochs(california(), (100,)),
    "30 epochs, ten times 3,000 x 20": lambda: epochs(noisy(30_000, 20), (100,)),
    "Search over epochs and alpha, 3,000 x 20": lambda: search(noisy(3000, 20)),
    **{
        f"SGD to {within:.1%}, {name}": lambda make=make, within=within: linear_sgd(make(), within)
        for name, make in {
            "logistic, 100,000 x 50": lambda: noisy(100_000, 50, 2),
            "squared, 20,000 x 200": lambda: noisy(20_000, 200),
            "logistic, sparse 100,000 x 50,000": lambda: scattered(100_000, 50_000, 2),
            "squared, sparse 50,000 x 5,000": lambda: scattered(50_000, 5000),
        }.items()
        for within in (0.01, 0.001)
    },
}

if __name__ == "__main__":
    main(CASES)
