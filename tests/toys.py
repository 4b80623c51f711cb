"""Small simulated series with known structure, and short cuts from them to each layer."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from foresail.data.assembly import build_table
from foresail.data.sources import Sources
from foresail.evaluation.backtest import evaluate
from foresail.evaluation.experiment import Experiment, fit_forecaster
from foresail.evaluation.predictions import walk_forward
from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Conditions
from foresail.study import parse_study

QUICK = {
    "linear": {},
    "xgboost": {"n_estimators": 20},
    **{kind: {"max_steps": 20, "seeds": 1} for kind in ("mlp", "rnn", "lstm", "gru")},
}


def shop(days=400, seed=0, level=100.0, start="2021-01-04"):
    """Daily sales with a weekly pattern, 30% more on a promotion, and yesterday's surprise in visits carried over."""
    random = np.random.default_rng(seed)
    promotion = (random.random(days) < 0.2).astype(float)
    visits = random.normal(size=days)
    week = np.resize([1.0, 1.1, 1.2, 1.1, 1.4, 0.8, 0.5], days)
    noise = 0.01 * random.normal(size=days) + 0.02 * np.roll(visits, 1)
    return pd.DataFrame(
        {
            "date": pd.date_range(start, periods=days),
            "sales": level * week * (1 + 0.3 * promotion) * np.exp(noise),
            "visits": 50 + visits,
            "promotion": promotion,
        }
    )


def with_future(frame, steps, *unknown):
    """`frame` with the `unknown` columns blank in its last rows."""
    frame = frame.copy()
    frame.loc[frame.index[-steps:], list(unknown)] = np.nan
    return frame


def study_of(data=None, **settings):
    return parse_study("toy", {"data": data or {}, "workers": 1, **settings})


def table_of(frame, study):
    return build_table(
        Sources.from_frame(frame, study.data), study.data, study.extent, levels=study.hierarchy
    )


def experiment_of(frame, study):
    table = table_of(frame, study)
    plan = study.plan(table)
    panel = plan.panel(table)
    return Experiment.prepare(panel, plan.folds)


def backtest_of(frame, study):
    experiment = experiment_of(frame, study)
    return evaluate(experiment.panel, walk_forward(experiment, study.models, study.seed, study.executor()))


def forecaster_of(frame, study):
    ensemble = backtest_of(frame, study).ensemble
    return fit_forecaster(
        experiment_of(frame, study), study.models, ensemble, study.data, study.seed, study.executor()
    )


def write_study(folder, frame, name="toy", data=None, **settings):
    """Save `frame` and a study of it in `folder`, and return the study file's name."""
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / f"{name}.csv", index=False)
    study = {"data": {"path": f"{name}.csv", **(data or {})}, "workers": 1, **settings}
    (folder / f"{name}.yml").write_text(yaml.safe_dump({name: study}, sort_keys=False))
    return f"{name}.yml"


def command(program, *arguments):
    """An installed command of this environment."""
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def shell(folder, program, *arguments, **environment):
    """Run a command in its own process, as a user would."""
    return subprocess.run(
        command(program, *arguments), cwd=folder, capture_output=True, text=True, env=os.environ | environment
    )


def foresail(folder, *arguments):
    """Run `foresail` in this process, which saves its imports. Returns click's result."""
    from contextlib import chdir

    from click.testing import CliRunner

    from foresail.cli import main

    with chdir(folder):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def output(folder, name, study="toy"):
    return pd.read_csv(folder / "data" / "08_reporting" / study / name)


def plain_conditions(like, series=None):
    """For forecasts of the shape of `like`, with no bounds and nothing special about any time."""
    cells, origins = np.zeros(like.shape, dtype=int), np.zeros((len(like), 1))
    owners = origins.astype(int) if series is None else series[:, None]
    bounds = origins - np.inf, origins + np.inf
    return Conditions(
        owners,
        0.0 * cells,
        origins + 1,
        cells + 1.0,
        *bounds,
        origins > 0,
        origins > 0,
        cells > 0,
        cells,
        cells,
        origins,
    )


def actual_after(view):
    """What only a test may see."""
    return view._panel.target[view._panel.ahead(view.origins)]


def only_member(ensemble, name, **others):
    """`ensemble` with all the weight on one model, but for what `others` are given."""
    weights, blend = {name: 1 - sum(others.values())} | others, ensemble.blend
    by_step = np.outer([*weights.values()], np.ones(blend.median.shape[1]))
    flat = np.zeros((len(weights), blend.by_series.shape[1]))
    return replace(
        ensemble, blend=Blend(tuple(weights), by_step, by_step[:, : blend.mean.shape[1]], flat[:, 0], flat)
    )
