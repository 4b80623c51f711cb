"""Kedro hooks, one class for each job around a run."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import click
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.pipeline import Node, Pipeline

from foresail.data.gate.result import GateResult
from foresail.errors import AlertsRaised
from foresail.messages import Message
from foresail.monitoring.notifications import failure_alert, notify
from foresail.monitoring.score import Score
from foresail.monitoring.status import Alert, Status
from foresail.pipelines.datasets import StudyCatalog
from foresail.pipelines.locks import study_lock
from foresail.pipelines.provenance import Provenance
from foresail.pipelines.wiring import pipelines_of
from foresail.study import BaseStudy


class StudyHooks:
    """The base of the hooks that need the project's folder and studies."""

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self.root, self.config = context.project_path, context.config_loader
        self.studies: dict[str, BaseStudy] = self.config["parameters"]

    def abandon(self, error: BaseException) -> None:
        """Called by the session, because Kedro's error hook misses interruptions and the errors of hooks."""


class SetupHooks(StudyHooks):
    """Gives Kedro the pipelines of the context's studies, and a run its workers and credentials."""

    @hook_impl(specname="after_context_created")
    def register_pipelines(self, context: KedroContext) -> None:
        pipelines.configure()  # the registry module knows nothing of --env or --conf-source
        pipelines.update(pipelines_of(context.config_loader["parameters"]))

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: StudyCatalog
    ) -> None:
        for name, whole in running_studies(run_params, pipeline).items():
            # Retraining may turn out to need no workers.
            if whole == name and any(node.name == f"{name}.train" for node in pipeline.nodes):
                self.studies[name].warm_up()
            if f"{name}.credentials" in pipeline.inputs():
                catalog[f"{name}.credentials"] = self.config["credentials"]


class LockHooks(StudyHooks):
    """One run of a study at a time."""

    def __init__(self) -> None:
        self.locks = ExitStack()

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline) -> None:
        for name in running_studies(run_params, pipeline):
            self.locks.enter_context(study_lock(self.root, name))

    @hook_impl(trylast=True)  # or the next run would take this one's open MLflow run for a killed one
    def after_pipeline_run(self) -> None:
        self.locks.close()

    def abandon(self, error: BaseException) -> None:
        self.locks.close()


class ProvenanceHooks(StudyHooks):
    """Keeps a run of part of a pipeline from using results that are out of date."""

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: StudyCatalog
    ) -> None:
        self.provenance = {
            name: Provenance(self.root, self.studies[name], pipelines[whole], catalog)
            for name, whole in running_studies(run_params, pipeline).items()
        }
        for provenance in self.provenance.values():
            provenance.prepare(pipeline)
            if run_params["only_missing_outputs"]:
                catalog.outdated |= provenance.outdated() & pipeline.all_outputs()

    @hook_impl(tryfirst=True)  # the file is in place, whatever becomes of its tracking
    def after_dataset_saved(self, dataset_name: str, data: Any, node: Node) -> None:
        if data is not None:
            self.provenance[dataset_name.partition(".")[0]].note(node, dataset_name)


class ConsoleHooks(StudyHooks):
    """Prints each study's summary, how its last forecast did, and where its report is."""

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: StudyCatalog
    ) -> None:
        self.catalog, self.running = catalog, running_studies(run_params, pipeline)
        self.scores: dict[str, Message] = {}

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        name, _, dataset = dataset_name.partition(".")
        if isinstance(data, Status):
            if score := Score.of_last_forecast(data.scored):
                self.scores[name] = score.sentence
            elif self.running[name] != name:
                self.scores[name] = Message("status.unscored")
        elif dataset == "outputs":
            language = self.studies[name].report.language
            heading = Message("status.simulated", study=name).say(language) if data.schema.simulated else name
            click.echo(f"\n{heading}\n\n{data.summary}")
            if name in self.scores:
                click.echo(self.scores[name].say(language))
            for page in (file for file in data.files if file.endswith(".html")):
                path = self.catalog[dataset_name].path / page  # type: ignore[attr-defined]
                click.echo(Message("status.report", path=path).say(language))


class AlertHooks(StudyHooks):
    """Sends alerts and failures to the study's addresses, and ends a run that has alerts with their exit code."""

    def __init__(self) -> None:
        self.running: dict[str, str] = {}

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline) -> None:
        running, credentials = running_studies(run_params, pipeline), self.config["credentials"]
        self.addresses = {name: self.studies[name].monitor.addresses(credentials) for name in running}
        self.running = running
        self.statuses: dict[str, Status] = {}
        self.checks: dict[str, GateResult] = {}

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        if isinstance(data, Status):
            self.statuses[dataset_name.partition(".")[0]] = data
        elif isinstance(data, GateResult):
            self.checks[dataset_name.partition(".")[0]] = data

    @hook_impl(trylast=True)  # raising keeps any later hook from running
    def after_pipeline_run(self) -> None:
        """A whole study's first forecast is not yet being monitored, so its alerts are sent but raise nothing."""
        running, self.running, raised = self.running, {}, []
        for name, status in self.statuses.items():
            self._notify(name, status.alerts)
            replaced = any(alert.kind == "same_history" for alert in status.alerts)
            if status.alerts and (running[name] != name or len(status.previous) or replaced):
                kinds = ", ".join(dict.fromkeys(alert.kind for alert in status.alerts))
                raised.append(f"{name} finished with alerts: {kinds}.")
        if raised:
            raise AlertsRaised("\n".join(raised))

    def abandon(self, error: BaseException) -> None:
        running, self.running = self.running, {}
        for name, whole in running.items() if isinstance(error, Exception) else ():
            self._notify(name, [failure_alert(whole, cause_of(error), self.checks.get(name, GateResult()))])

    def _notify(self, name: str, alerts: Sequence[Alert]) -> None:
        for failure in notify(self.addresses[name], name, alerts, self.studies[name].report.language):
            click.echo(failure, err=True)


def running_studies(run_params: dict[str, Any], pipeline: Pipeline) -> dict[str, str]:
    """By study, the pipeline of which all or part is run. Sorted, so that rival runs take locks in one order."""
    requested = {each.partition(".")[0]: each for each in run_params["pipeline_names"] or []}
    names = sorted({node.name.partition(".")[0] for node in pipeline.nodes})
    return {name: requested.get(name, name) for name in names}


def cause_of(error: BaseException) -> str:
    from foresail.tracking.store import redact

    return redact(error) or type(error).__name__
