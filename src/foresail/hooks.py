"""Kedro hooks: every run of every pipeline is tracked in MLflow."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from kedro.config import MissingConfigException
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines

from foresail import __version__
from foresail.errors import AlertsRaised
from foresail.monitoring.status import Alert, Status
from foresail.monitoring.webhook import notify
from foresail.pipelines.datasets import Tracked
from foresail.pipelines.kinds import module_of
from foresail.pipelines.locks import holding
from foresail.pipelines.provenance import Provenance
from foresail.study import BaseStudy

if TYPE_CHECKING:
    from kedro.framework.context import KedroContext
    from kedro.io import DataCatalog
    from kedro.pipeline import Node, Pipeline

    from foresail.tracking.runs import Run


class StudyHooks:
    """Holds the studies of the current context, from which the pipelines are registered, and their open runs."""

    def __init__(self) -> None:
        self.studies: dict[str, BaseStudy] = {}
        self.runs: dict[str, Run] = {}
        self.root = Path.cwd()
        self._running: dict[str, str] = {}
        self._statuses: dict[str, Status] = {}
        self._locks = ExitStack()

    @hook_impl
    def after_context_created(self, context: "KedroContext") -> None:
        self.root = context.project_path
        self.config = context.config_loader
        self.studies = self.config["parameters"]
        pipelines.configure("foresail.pipeline_registry")  # forget the pipelines of any earlier context

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: "Pipeline", catalog: "DataCatalog"
    ) -> None:
        self.catalog = catalog
        requested = {each.partition(".")[0]: each for each in run_params["pipeline_names"] or []}
        names = sorted({node.name.partition(".")[0] for node in pipeline.nodes})
        self._running = {name: requested.get(name, name) for name in names}
        for name in names:
            self._locks.enter_context(holding(self.root, name))
            study = self.studies[name]
            if any(node.name == f"{name}.train" for node in pipeline.nodes):
                study.warm_up()
        self.provenance = {name: Provenance(self.root, self.studies[name]) for name in names}
        for name, whole in self._running.items():
            self._start_run(self.studies[name], whole)
            if f"{name}.credentials" in pipeline.inputs():
                catalog[f"{name}.credentials"] = self._credentials()
            self.provenance[name].require_fresh(pipelines[whole], pipeline)
        for name in pipeline.datasets():
            if isinstance(dataset := catalog.get(name), Tracked):
                dataset.run = self.runs[name.partition(".")[0]]

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any, node: "Node") -> None:
        name, _, dataset = dataset_name.partition(".")
        run = self.runs[name]
        self.provenance[name].note(node, dataset_name)
        if dataset == "table":
            run.log(tags={"fingerprint": data.fingerprint(), "data": data.schema.nature})
        elif dataset == "checks":
            run.log(metrics={"checks_run": len(data.checks), "checks_failed": len(data.failures)})
            run.log_text(data.model_dump_json(indent=1), "checks.json")
        elif isinstance(data, Status):
            self._statuses[name] = data
        elif dataset == "outputs":
            folder = self.catalog[dataset_name].path  # type: ignore[attr-defined]
            for file in data.files:
                run.log_file(folder / file)
            title = (
                f"{name} (SIMULATED data: these figures say nothing about the real series)"
                if data.schema.simulated
                else name
            )
            click.echo(f"\n{title}\n\n{data.summary}")
            for page in (file for file in data.files if file.endswith(".html")):
                click.echo(f"Report: {folder / page}")
        records = module_of(self.studies[name], "records")
        records.record(run, dataset, data, lambda other: self.catalog.load(f"{name}.{other}"))

    def finish(self) -> None:
        """End the runs of a session that succeeded, then raise its alerts.

        A whole study's first forecast is not yet being monitored, so its alerts are shown but raise nothing.
        """
        for run in self.runs.values():
            run.end()
        raised = []
        for name, status in self._statuses.items():
            self._notify(name, status.alerts)
            if status.alerts and (self._running[name] != name or len(status.previous)):
                kinds = ", ".join(dict.fromkeys(alert.kind for alert in status.alerts))
                raised.append(f"{name} finished with alerts: {kinds}.")
        self._close()
        if raised:
            raise AlertsRaised("\n".join(raised))

    def abandon(self, error: BaseException) -> None:
        """Called by the session, because no Kedro hook fires on an interruption."""
        if not self._running:
            return
        from foresail.tracking.store import redact

        cause = redact(error) or type(error).__name__
        try:
            for run in self.runs.values():
                with suppress(Exception):  # the store may be what failed; the next run then closes this one
                    run.abandon(error, cause)
            for name in self._running if isinstance(error, Exception) else ():
                self._notify(name, [Alert(kind="failed", message=f"{self._running[name]} failed. {cause}")])
        finally:
            self._close()

    def _notify(self, name: str, alerts: Sequence[Alert]) -> None:
        if failure := notify(self.studies[name].monitor, name, alerts):
            click.echo(failure, err=True)

    def _close(self) -> None:
        self.runs, self._running, self._statuses = {}, {}, {}
        self._locks.close()

    def _start_run(self, study: BaseStudy, pipeline_name: str) -> None:
        from foresail.tracking.runs import Run
        from foresail.tracking.store import Store

        tags = {"pipeline": pipeline_name, "foresail_version": __version__, **_git_commit()}
        run = self.runs[study.name] = Run.start(Store(self.root), study.name, pipeline_name, tags)
        run.log(params=study.model_dump(mode="json", exclude={"monitor": {"webhook"}}))

    def _credentials(self) -> dict[str, Any]:
        try:
            return dict(self.config["credentials"])
        except MissingConfigException:
            return {}


def _git_commit() -> dict[str, str]:
    """The commit of Foresail's own code, when it runs from a checkout."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return {}
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        found = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"mlflow.source.git.commit": found.stdout.strip()}


STUDY_HOOKS = StudyHooks()
