"""Whether a fit tells the truth: its intervals, its scores and its guard against glitches.

Name sections to run only those.
"""

import sys
import warnings

import numpy as np
import problems
import suite
from sklearn.model_selection import KFold
from suite import geometric_mean
from timing import verdict

from goodshape import Regressor

SIMULATORS = ("borehole", "ishigami", "friedman", "hartmann", "wing_weight", "arm")


def regression_tables():
    index = problems.suite()
    return index.index[index.task == "regression"]


def interval_score(low, high, y):
    return high - low + 20 * (np.maximum(low - y, 0) + np.maximum(y - high, 0))


def designs():
    covered = {}
    for runs in suite.EXACT_TARGETS:
        for name, learn, (X, y) in suite.exact_designs(problems.EXACT, runs):
            low, high = Regressor(random_state=0).fit(*learn).predict_interval(X)
            covered.setdefault(f"{name} {runs}", []).append(100 * np.mean((low <= y) & (y <= high)))
    print(", ".join(f"{name}: {np.mean(each):.0f}" for name, each in covered.items()))
    every = np.sort(np.concatenate(list(covered.values())))
    verdict("Small exact designs: in the 90% interval, %", every.mean(), least=85, most=96)
    verdict("The mean of the worst tenth of them", every[: len(every) // 10].mean(), least=70)


def conformal_catboost(name):
    """Each test row's interval score, with the 90% point of five folds' errors each way."""
    from catboost import CatBoostRegressor

    X, y, splits = problems.suite_table(name)
    X, options = suite.catboost_table(X)

    def predicted(seen, new):
        models = (
            CatBoostRegressor(**options | {"thread_count": 2}).fit(X.iloc[seen], t)
            for t in y[seen].T
        )
        return np.transpose([model.predict(X.iloc[new]) for model in models])

    train, test = splits[0]
    folds = KFold(5, shuffle=True, random_state=0).split(train)
    errors = np.vstack([np.abs(predicted(train[a], train[b]) - y[train[b]]) for a, b in folds])
    half, mean = np.quantile(errors, 0.9 * (1 + 1 / len(errors)), axis=0), predicted(train, test)
    return interval_score(mean - half, mean + half, y[test])


def tables():
    scores, printed = [], []
    for name in problems.suite().index:
        results, is_regression = list(suite.fits(name)), name in regression_tables()
        measure = "RMSE" if is_regression else "log loss"
        own = [each[0].cv_scores_.xs(measure, level="measure") for each in results]
        own = np.array([each.get("with_outliers", each["network"]) for each in own])
        if not is_regression:
            chances = [
                (m.predict_proba(X) * (y[:, None] == m.classes_)).sum(1) for m, X, y, _ in results
            ]
            printed.append(own.mean() / -np.log(np.concatenate(chances).clip(1e-15)).mean())
            continue
        printed.append(geometric_mean(np.sqrt((own**2).mean(axis=0))) / suite.error(results))
        bounds = [(*model.predict_interval(X), y) for model, X, y, _ in results]
        low, high, y = map(np.concatenate, zip(*bounds, strict=True))
        ratios = interval_score(*bounds[0]).mean(axis=0) / conformal_catboost(name).mean(axis=0)
        scores.append(geometric_mean(ratios))
        covered = 100 * np.mean((low <= y) & (y <= high))
        verdict(
            f"{name}: in the 90% interval, % (score {scores[-1]:.2f})", covered, least=85, most=95
        )
    verdict("Interval score over conformal CatBoost's", geometric_mean(scores), most=0.85)
    verdict("Printed score over the test error", geometric_mean(printed), least=0.97, most=1.1)


def with_glitches(y, rng):
    """One row in 200 is off by 10 to 100 deviations of the target, either way."""
    y, rows = y.copy(), rng.choice(len(y), -(-len(y) // 200), replace=False)
    sizes = 10 ** rng.uniform(1, 2, len(rows)) * rng.choice([-1, 1], len(rows))
    y.reshape(len(y), -1)[rows, 0] += sizes * y.reshape(len(y), -1)[:, 0].std()
    return y


def problems_with_truth():
    for name in regression_tables():
        X, y, ((train, test), *_) = problems.suite_table(name)
        yield name, (X.iloc[train], y[train]), (X.iloc[test], y[test])
    for name in SIMULATORS:
        yield name, getattr(problems, name)(400, 0), getattr(problems, name)(2000, 1)


def glitches():
    harms, costs, rng = {}, [], np.random.default_rng(0)
    for name, (X, y), check in problems_with_truth():

        def error(model):
            return suite.error([(model, *check)])

        clean = Regressor(random_state=0).fit(X, y)
        glitched = Regressor(random_state=0).fit(X, with_glitches(y, rng))
        kept = clean
        if (
            len(clean.outliers_)
            or clean.model_.inputs.codes.size
            or clean.model_.outputs.codes.size
        ):
            kept = Regressor(outliers="keep", random_state=0).fit(X, y)
        harms[name] = error(glitched) / error(clean)
        costs.append(error(clean) / error(kept))
        print(
            f"{name}: {harms[name]:.2f} with {len(glitched.outliers_)} discounted; "
            f"the guard discounts {len(clean.outliers_)} and costs {costs[-1]:.3f}",
            flush=True,
        )
    verdict(
        "Error with 0.5% gross outliers over that without",
        geometric_mean(list(harms.values())),
        most=1.2,
    )
    verdict(f"The worst of those: {max(harms, key=harms.get)}", max(harms.values()), most=1.2)
    verdict("What the guard costs on clean data, %", 100 * (geometric_mean(costs) - 1), most=0.5)


SECTIONS = {each.__name__: each for each in (designs, tables, glitches)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
