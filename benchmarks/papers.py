"""Run the published methods and Foresail's defaults on the real data, and rewrite the tables in the docs.

Run from the checkout: python benchmarks/papers.py [STUDY ...]. A study that already has results is run again only
if it is named, or with --all.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from foresail.files import replacing
from foresail.pipelines.config import StudyLoader
from foresail.search.tuning import Tuning
from foresail.study import Study

PAGE = Path("docs/published-methods.md")
WITH_DEFAULTS = ("bdi_paper", "bdi_paper_stage2", "load_paper", "load_paper_week", "claims_paper")
DEFAULT = "Foresail's default"
PUBLISHED_BDI = {"bdi_paper": {"mlp": 17.5, "rnn": 24.8, "lstm": 13.9}}
PUBLISHED_BDI["bdi_paper_stage2"] = {"mlp": 4.8, "rnn": 4.3, "lstm": 3.5}
WEEKS = pd.date_range("2018-10-29", periods=4, freq="7D")


def results(study: str, name: str) -> Path:
    return Path("data/08_reporting") / study / name


def launch(program: str, *arguments: str) -> None:
    subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)


def run_default(study: Study) -> None:
    """The same data, horizon and test as `study`, with Korean holidays where they matter, and nothing else set."""
    settings = study.model_dump(mode="json", include={"data", "horizon", "backtest"}, exclude_unset=True)
    settings["metric"] = "mape" if study.metric == "r2" else study.metric
    if not study.name.startswith("bdi"):
        settings["data"]["holidays"] = "KR"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.yml"
        path.write_text(yaml.safe_dump({f"{study.name}_default": settings}))
        launch("foresail", "run", str(path))


def scores(study: str) -> pd.DataFrame:
    own, default = (
        pd.read_csv(results(each, "leaderboard.csv"), index_col="model")
        for each in (study, f"{study}_default")
    )
    return pd.concat([own.drop("selected"), default.loc[["selected"]].rename({"selected": DEFAULT})])


def bdi_table() -> pd.DataFrame:
    columns = {}
    for stage, (study, published) in enumerate(PUBLISHED_BDI.items(), 1):
        columns[f"Stage {stage}, published"] = pd.Series(published).map("{:.1f}".format)
        columns[f"Stage {stage}, here"] = scores(study)["mape"].map("{:.3f}".format)
    return (
        pd.DataFrame(columns).loc[["mlp", "rnn", "jordan", "lstm", "naive", DEFAULT]].rename_axis("MAPE, %")
    )


def load_table() -> pd.DataFrame:
    rows = {}
    for lead, study in (("Day", "load_paper"), ("Week", "load_paper_week")):
        own, default = (
            pd.read_csv(results(each, "backtest.csv"), parse_dates=["time"])
            for each in (study, f"{study}_default")
        )
        for model in ("papers_choice", "xgboost", "seasonal_naive", DEFAULT):
            forecasts = (
                default[default["model"] == "selected"] if model == DEFAULT else own[own["model"] == model]
            )
            errors = 100 * (forecasts["forecast"] / forecasts["actual"] - 1).abs()
            weekly = errors.groupby((forecasts["time"] - WEEKS[0]).dt.days // 7).mean()
            rows[f"{lead} ahead: {model}"] = {
                f"{monday:%m-%d}": weekly[week] for week, monday in enumerate(WEEKS)
            } | {
                "Four weeks": weekly.loc[0:3].mean(),
                "2018 to 11-25": errors.mean(),
            }
    return pd.DataFrame(rows).T.map("{:.2f}".format).rename_axis("MAPE, %, in the week from")


def grid_trials(study: str) -> pd.DataFrame:
    tuning = Tuning.model_validate_json(Path(f"data/06_models/{study}/tuning.json").read_bytes())
    trials = tuning.searches["xgboost"].trials[1:]
    return pd.DataFrame([t.point | {"training": t.training_score, "validation": t.score} for t in trials])


def findings_table() -> pd.DataFrame:
    first, second = grid_trials("load_paper"), grid_trials("load_paper_grid2")
    tuning = Tuning.model_validate_json(Path("data/06_models/load_paper/tuning.json").read_bytes())
    days = [
        str(int(name[4:]) // 24) for name in tuning.importances["xgboost"].kept if name.startswith("lag_")
    ]
    best = first.loc[first["validation"].idxmax()]
    theirs = first.query("max_depth == 8 and subsample == 0.8")["validation"].max()
    deep = second.query("max_depth == 13 and gamma == 0").sort_values("min_child_weight")
    spread = first.groupby(["max_depth", "subsample"])["validation"].agg(lambda each: each.max() - each.min())

    def listed(column: str, spelling: str) -> str:
        return ", ".join(deep[column].map(spelling.format))

    here = {
        "Gain keeps days 7, 1 and 3": f"Days {', '.join(days)}",
        "Validation peaks at depth 8 and subsample 0.8": f"Depth {best['max_depth']:g} and subsample "
        f"{best['subsample']:g}, R² {best['validation']:.4f}; the published point has {theirs:.4f}",
        "At depth 13 a larger `min_child_weight` eases overfitting": f"At {listed('min_child_weight', '{:g}')}: "
        f"training R² {listed('training', '{:.3f}')}, validation {listed('validation', '{:.3f}')}",
        "`gamma` hardly matters": f"It moves R² by {spread.median():.4f} at the median point, and "
        f"{spread.max():.4f} at most",
    }
    return pd.DataFrame({"Here": here}).rename_axis("Published finding")


def claims_table() -> pd.DataFrame:
    table = scores("claims_paper").loc[["lstm", "naive", "seasonal_naive", DEFAULT]]
    spellings = {"wape": "{:.1f}", "mae": "{:,.0f}", "rmse": "{:,.0f}"}
    return pd.DataFrame({name.upper(): table[name].map(each.format) for name, each in spellings.items()})


def markdown(table: pd.DataFrame) -> str:
    table = table.fillna("").reset_index()
    lines = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="such as bdi_paper, or bdi_paper_default for the defaults")
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    studies = StudyLoader("conf", "real")["parameters"]

    def wanted(name: str) -> bool:
        return given.all or name in given.studies or not results(name, "leaderboard.csv").exists()

    for name in filter(wanted, (*WITH_DEFAULTS, "load_paper_grid2")):
        launch("kedro", "run", "--env", "real", f"--pipeline={name}")
    for name in WITH_DEFAULTS:
        if wanted(f"{name}_default"):
            run_default(studies[name])
    page = PAGE.read_text(encoding="utf-8")
    for make in (bdi_table, load_table, findings_table, claims_table):
        mark = f"<!-- {make.__name__} -->"
        page = re.sub(rf"{mark}\n\n(\|.*\n)*", f"{mark}\n\n{markdown(make())}\n", page)
    with replacing(PAGE) as draft:
        draft.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
