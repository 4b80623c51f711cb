"""Running the Kedro pipelines of a study file in the working folder."""

import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foresail.errors import AlertsRaised, ForesailError, suggest

if TYPE_CHECKING:
    from foresail.pipelines.config import StudyLoader
    from foresail.study import BaseStudy, Study

ALERTS = "foresail.alerts"


def _parse_params(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    if not texts:
        return {}
    import yaml
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    # As in Kedro, but a comma inside a list or a mapping does not end the item.
    items = [item.strip() for text in texts for item in re.split(r",(?=\s*[\w.]+=)", text)]
    try:
        if all("=" in item[1:] for item in items):
            return OmegaConf.to_container(OmegaConf.from_dotlist(items))  # type: ignore[return-value]
    except (yaml.YAMLError, OmegaConfBaseException):
        pass
    raise click.BadParameter("cannot read it. Write STUDY.KEY=VALUE, as in sales.horizon=14.")


params_option = click.option(
    "--params",
    multiple=True,
    callback=_parse_params,
    metavar="STUDY.KEY=VALUE,...",
    help="Override settings.",
)
study_option = click.option("--study", "only", metavar="NAME", help="Only this study of the file.")
source_argument = click.argument("source", required=False, metavar="[STUDY.yml]")


def choose_studies(
    source: str | None, only: str | None, params: dict[str, Any]
) -> "tuple[Path, dict[str, BaseStudy]]":
    """`source` is a study file or, in a Kedro project, nothing or the name of a study in conf/."""
    if source and Path(source).suffix.lower() in (".yml", ".yaml"):
        return Path(source), load_studies(Path(source), params, only)
    if not Path("conf").is_dir():
        raise ForesailError(
            "Name a study file, such as sales.yml, or run this in a project with a conf/ folder."
        )
    return Path("conf"), load_studies(Path("conf"), params, only or source)


def one_forecasting_study(file: Path, studies: "dict[str, BaseStudy]") -> "Study":
    from foresail.study import Study

    found = {name: study for name, study in studies.items() if isinstance(study, Study)}
    if not found:
        raise ForesailError(f"Only a forecasting study has a champion, and {', '.join(studies)} is not one.")
    if len(found) > 1:
        raise ForesailError(f"{file} has several studies. Choose one with --study: {', '.join(found)}.")
    return next(iter(found.values()))


def ledger_folder(study: str) -> Path:
    return Path("data", "09_ledger", study)


def loader_of(file: Path, params: dict[str, Any]) -> "StudyLoader":
    """The loader that a Kedro session would make."""
    from foresail.pipelines.config import StudyLoader

    return StudyLoader(str(file), os.environ.get("KEDRO_ENV"), params)


def load_studies(file: Path, params: dict[str, Any], only: str | None = None) -> "dict[str, BaseStudy]":
    studies = loader_of(file, params).studies
    if only and only not in studies:
        raise ForesailError(f"There is no study '{only}' in {file}. {suggest(only, studies)}")
    return {only: studies[only]} if only else studies


def run_pipeline(file: Path, params: dict[str, Any], pipeline: str) -> None:
    """Within a `foresail` command, alerts wait for its end, so that they cut nothing short."""
    logging.disable(logging.INFO)  # Kedro announces itself as it is imported
    from kedro.framework.project import configure_project

    from foresail.pipelines.session import StudySession

    configure_project("foresail", preserve_logging=True)
    logging.getLogger("kedro").setLevel(logging.CRITICAL)
    with StudySession.create(Path.cwd(), False, runtime_params=params, conf_source=str(file)) as session:
        try:
            session.run(pipeline_names=[pipeline])  # type: ignore[call-arg]
        except AlertsRaised as alerts:
            if (command := click.get_current_context(silent=True)) is None:
                raise
            command.meta.setdefault(ALERTS, []).append(alerts.message)
