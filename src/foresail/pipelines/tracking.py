"""The Kedro hooks that keep a run in MLflow."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline

from foresail import __version__
from foresail.pipelines.datasets import MlflowDataset, StudyCatalog
from foresail.pipelines.hooks import StudyHooks, cause_of, running_studies
from foresail.pipelines.wiring import module_of

if TYPE_CHECKING:
    from foresail.tracking.runs import Run


class TrackingHooks(StudyHooks):
    """An MLflow run for each study in a pipeline run."""

    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.checks: dict[str, dict[str, int]] = {}
        """Metrics that wait for the end, because a run's page lists them as they were logged."""

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: StudyCatalog
    ) -> None:
        from foresail.tracking.runs import Run
        from foresail.tracking.store import Store

        self.catalog, self.checks = catalog, {}
        for name, whole in running_studies(run_params, pipeline).items():
            tags = {"pipeline": whole, "foresail_version": __version__, **_git_commit()}
            run = self.runs[name] = Run.start(Store(self.root), name, whole, tags)
            later = module_of(self.studies[name], "records").TRAINING_SETTINGS
            run.log(params=self._settings(name, without=later))
            for each in pipelines[whole].datasets():
                if isinstance(dataset := catalog.get(each), MlflowDataset):
                    dataset.run = run

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        from foresail.tracking.outputs import log_outputs
        from foresail.tracking.tables import log_table

        if data is None:
            return
        name, _, dataset = dataset_name.partition(".")
        run, study, catalog = self.runs[name], self.studies[name], self.catalog
        if dataset == "table":
            log_table(run, data, study.data)
        elif dataset == "checks":
            self.checks[name] = {"checks_run": len(data.checks), "checks_failed": len(data.failures)}
            run.log_text(data.model_dump_json(indent=1), "checks.json")
        elif dataset == "outputs":
            log_outputs(run, catalog[dataset_name].path, data.files, data.tracked)  # type: ignore[attr-defined]

        def load(other: str) -> Any:
            return catalog.load(f"{name}.{other}") if catalog.exists(f"{name}.{other}") else None

        module_of(study, "records").record(run, study, dataset, data, load)

    @hook_impl
    def after_pipeline_run(self) -> None:
        for name, run in self.runs.items():
            run.log(metrics=self.checks.pop(name, {}))
            run.end()
        self.runs = {}

    def abandon(self, error: BaseException) -> None:
        runs, self.runs = self.runs, {}
        for name, run in runs.items():
            with suppress(Exception):  # the store may be what failed; the next run then closes this one
                run.abandon(error, cause_of(error))
                # A run that did not get to use its settings shows those that were asked for.
                asked = {} if "backtest.end" in run.params else self._settings(name)
                run.log(params=asked, metrics=self.checks.pop(name, {}))

    def _settings(self, study: str, without: Iterable[str] = ()) -> dict[str, Any]:
        """There may be a label for every series, and only the table tells whether the data is simulated."""
        hidden: dict[str, Any] = {"monitor": {"webhook"}, "data": {"labels", "simulated"}}
        return self.studies[study].model_dump(mode="json", exclude=hidden | dict.fromkeys(without, True))


def _git_commit() -> dict[str, str]:
    """The commit of Foresail's own code, when it runs from a checkout."""
    checkout = Path(__file__).parents[3]
    if not (checkout / ".git").exists():
        return {}
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        found = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"mlflow.source.git.commit": found.stdout.strip()}
