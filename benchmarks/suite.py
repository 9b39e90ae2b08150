"""The default fit on real tables beside CatBoost, and on small exact designs beside kriging.

Name sections to run only those. Peers' errors on the real tables are those of the suite's index,
and CatBoost's time is measured here, on each table's first split. Everything has one thread.
"""

import sys
import time
import warnings

import numpy as np
import problems
from timing import verdict

from goodshape import Classifier, Regressor
from goodshape.selection.portfolio import LINEAR, PORTFOLIO
from goodshape.training import single_fit

PEERS = ["catboost", "realmlp", "extra_trees", "mlp", "linear"]
EXACT_TARGETS = {5: 0.85, 10: 0.75, 25: 0.7}  # by runs for each input
DESIGNS = 5  # of each function and size
# CatBoost's defaults had not finished in ten minutes here, so the index has these settings.
CATBOOST_OPTIONS = {"soybean_disease": {"one_hot_max_size": 255, "rsm": 0.2}}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def residuals(model, X, y):
    if isinstance(model, Classifier):
        unknown = ~np.isin(y, model.classes_)
        return np.hypot.reduce(
            [*(model.predict_proba(X) - (y[:, None] == model.classes_)).T, unknown]
        )
    return model.predict(X) - y


def fits(name, seed=0, **options):
    """Each split's model, its test rows and targets, and its seconds."""
    X, y, splits = problems.suite_table(name)
    estimator = Regressor if y.dtype.kind == "f" else Classifier
    for train, test in splits:
        start = time.perf_counter()
        model = estimator(random_state=seed, n_jobs=1, **options).fit(X.iloc[train], y[train])
        yield model, X.iloc[test], y[test], time.perf_counter() - start


def error(results):
    """The RMSE of the pooled test rows, or the root of their Brier score."""
    pooled = np.concatenate([residuals(*each[:3]) for each in results])
    return geometric_mean(np.sqrt(np.mean(pooled**2, axis=0)))


def catboost_table(X):
    text = [name for name in X if X[name].dtype.kind not in "biuf"]
    options = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "cat_features": text}
    return X.assign(**{name: X[name].fillna("").astype(str) for name in text}), options


def catboost_seconds(name):
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, y, ((train, _), *_) = problems.suite_table(name)
    (X, options), start = catboost_table(X), time.perf_counter()
    estimator = CatBoostRegressor if y.dtype.kind == "f" else CatBoostClassifier
    for target in y.reshape(len(y), -1).T:
        estimator(**options, **CATBOOST_OPTIONS.get(name, {})).fit(X.iloc[train], target[train])
    return time.perf_counter() - start


def warm_up():
    for name in ("ozone_new_york", "ecoli"):
        next(fits(name))


def tables():
    warm_up()
    ratios = {}
    for name, about in problems.suite().iterrows():
        results = list(fits(name))
        ours, seconds = error(results), np.mean([each[3] for each in results])
        ratios[name] = (
            ours / about.catboost,
            ours / about[PEERS].min(),
            seconds / catboost_seconds(name),
        )
        print(
            "{:<22} error {:.3f}, over the best {:.3f}; time {:.2f}".format(name, *ratios[name]),
            f"({seconds:.2f} s)",
            flush=True,
        )
    over_catboost, over_best, times = np.transpose(list(ratios.values()))
    print(f"Better than CatBoost on {(over_catboost < 1).sum()} of {len(ratios)} tables")
    verdict("Error over CatBoost's", geometric_mean(over_catboost), most=0.86)
    verdict("Error over the best peer's", geometric_mean(over_best), most=0.94)
    verdict(f"The worst of those: {list(ratios)[over_best.argmax()]}", over_best.max(), most=1.08)
    verdict("Time over CatBoost's", geometric_mean(times), most=0.5)


def exact_designs(functions, runs):
    for function in functions:
        for seed in range(100, 100 + DESIGNS):  # the portfolio was chosen on seeds 0 to 2
            yield function.__name__, problems.latin_design(function, runs, seed), function(1000, 99)


def exact():
    from smt.surrogate_models import KRG

    for runs, target in EXACT_TARGETS.items():
        ratios = {}
        for name, learn, (X, y) in exact_designs(problems.EXACT + problems.MORE_EXACT, runs):
            peer = KRG(print_global=False)
            peer.set_training_values(*learn)
            peer.train()
            ours = Regressor(random_state=0).fit(*learn).predict(X) - y
            theirs = peer.predict_values(X)[:, 0] - y
            ratios.setdefault(name, []).append(np.linalg.norm(ours) / np.linalg.norm(theirs))
        means = {name: geometric_mean(each) for name, each in ratios.items()}
        print(", ".join(f"{name} {ratio:.2f}" for name, ratio in means.items()))
        standard = [means[function.__name__] for function in problems.EXACT]
        verdict(f"{runs} runs an input: RMSE over kriging's", geometric_mean(standard), most=target)


def seeds():
    spreads = {}
    for name in problems.suite().index:
        errors = [error([next(fits(name, seed))]) for seed in range(6)]
        spreads[name] = max(errors) / min(errors)
    for function in problems.EXACT:
        learn, (X, y) = problems.latin_design(function, 10, 100), function(1000, 99)
        models = (Regressor(random_state=seed).fit(*learn) for seed in range(6))
        errors = [np.linalg.norm(model.predict(X) - y) for model in models]
        spreads[function.__name__] = max(errors) / min(errors)
    print(", ".join(f"{name} {ratio:.2f}" for name, ratio in spreads.items()))
    verdict("The worst of six seeds over the best, at worst", max(spreads.values()), most=1.5)


def ablation():
    """What each candidate earns: the errors and the time without it, over those with all."""

    def measured(portfolio):
        single_fit.PORTFOLIO = portfolio
        firsts = [next(fits(name)) for name in problems.suite().index]
        designs = (
            each
            for runs in EXACT_TARGETS
            for each in list(exact_designs(problems.EXACT, runs))[::DESIGNS]
        )
        errors = [
            np.linalg.norm(Regressor(random_state=0).fit(*learn).predict(X) - y)
            for _, learn, (X, y) in designs
        ]
        parts = [error([each]) for each in firsts], errors, [each[3] for each in firsts]
        return np.array([geometric_mean(part) for part in parts])

    warm_up()
    whole = measured(PORTFOLIO)
    for name in dict.fromkeys(each.name for each in PORTFOLIO if each is not LINEAR):
        ratios = measured([each for each in PORTFOLIO if each.name != name]) / whole
        print(
            "Without {:<20} real tables {:.3f}, exact designs {:.2f}, time {:.2f}".format(
                name, *ratios
            ),
            flush=True,
        )
    single_fit.PORTFOLIO = PORTFOLIO


SECTIONS = {each.__name__: each for each in (tables, exact, seeds, ablation)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
