"""Running the Kedro pipelines of a study file in the working folder."""

import logging
import os
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
sources_argument = click.argument("sources", nargs=-1, metavar="[STUDY.yml]...")


class Found(NamedTuple):
    """A study, or the mistake in it. One that is in the whole file goes under the file's name."""

    file: Path
    name: str
    study: "BaseStudy | ForesailError"


def is_study_file(path: str | Path) -> bool:
    return Path(path).suffix.lower() in (".yml", ".yaml")


def choose_studies(
    source: str | None, only: str | None, params: dict[str, Any]
) -> "tuple[Path, dict[str, BaseStudy]]":
    file, only = _located(source, only)
    return file, load_studies(file, params, only)


def each_study(sources: Sequence[str], only: str | None, params: dict[str, Any]) -> list[Found]:
    """With several sources, `only` and `params` may name the studies of any of them."""
    from foresail.pipelines.config import require_studies

    found: list[Found] = []
    for source in dict.fromkeys(sources or ["conf"]):
        file, named = _located(source, None)
        try:
            names = [named] if named else list(loader_of(file, {}).settings)
        except ForesailError as error:
            found.append(Found(file, str(file), error))
            continue
        loader = loader_of(file, {name: params[name] for name in names if name in params})
        for name in names:
            try:
                found.append(Found(file, name, loader.study(name)))
            except ForesailError as error:
                found.append(Found(file, str(name), error))
    names = [each.name for each in found]
    if all(each.name != str(each.file) for each in found):  # or the name may be in an unreadable file
        require_studies(params, names)
        if only and only not in names:
            files = ", ".join(dict.fromkeys(str(each.file) for each in found))
            raise ForesailError(f"There is no study '{only}' in {files}. {suggest(only, names)}")
    return [each for each in found if not only or each.name in (only, str(each.file))]


def run_each(found: Sequence[Found], params: dict[str, Any], routine: str = "") -> None:
    """Run each study, or that routine of each. One that fails does not keep the others from running."""
    failures = []
    for file, name, study in found:
        try:
            if isinstance(study, ForesailError):
                raise study
            if not routine:
                study.warm_up()
            run_pipeline(file, params, f"{name}.{routine}" if routine else name)
        except Exception as error:
            if len(found) == 1:
                raise
            if not isinstance(error, ForesailError):
                traceback.print_exc()
            failures.append((name, error.message if isinstance(error, ForesailError) else repr(error)))
    if failures:
        heading = (
            f"{len(failures)} of {len(found)} studies failed: {', '.join(name for name, _ in failures)}."
        )
        alerts = click.get_current_context().meta.get(ALERTS, [])
        raise ForesailError("\n".join([heading, *(f"{name}: {cause}" for name, cause in failures), *alerts]))


def _located(source: str | None, only: str | None) -> tuple[Path, str | None]:
    """`source` is a study file or, in a Kedro project, nothing, `conf`, or the name of a study there."""
    if source and is_study_file(source):
        return Path(source), only
    if not Path("conf").is_dir():
        raise ForesailError(
            "Name a study file, such as sales.yml, or run this in a project with a conf/ folder."
        )
    return Path("conf"), only or (None if source == "conf" else source)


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


def loader_of(file: Path, params: dict[str, Any], only: str | None = None) -> "StudyLoader":
    """The loader that a Kedro session would make."""
    from foresail.pipelines.config import StudyLoader

    return StudyLoader(str(file), os.environ.get("KEDRO_ENV"), params, only)


def load_studies(file: Path, params: dict[str, Any], only: str | None = None) -> "dict[str, BaseStudy]":
    return loader_of(file, params, only).studies


def run_pipeline(file: Path, params: dict[str, Any], pipeline: str) -> None:
    """Within a `foresail` command, alerts wait for its end, so that they cut nothing short."""
    logging.disable(logging.INFO)  # Kedro announces itself as it is imported
    from kedro.framework.project import configure_project, settings

    from foresail.pipelines.session import StudySession

    configure_project("foresail", preserve_logging=True)
    study = pipeline.partition(".")[0]
    settings.set("CONFIG_LOADER_ARGS", {"only": study})
    params = {study: params[study]} if study in params else {}
    logging.getLogger("kedro").setLevel(logging.CRITICAL)
    with StudySession.create(Path.cwd(), False, runtime_params=params, conf_source=str(file)) as session:
        try:
            session.run(pipeline_names=[pipeline])  # type: ignore[call-arg]
        except AlertsRaised as alerts:
            if (command := click.get_current_context(silent=True)) is None:
                raise
            command.meta.setdefault(ALERTS, []).append(alerts.message)
