"""MLflow's UI for a store, behind a page that prepares the browser for comparing runs."""

import json
import os
from contextlib import suppress

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from mlflow.server import constants, handlers
from mlflow.server.fastapi_app import create_fastapi_app

from foresail.errors import ForesailError
from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

ENTRANCE = "/studies"

# The UI keeps these choices only in the browser. Left alone, it opens a study as an empty GenAI project, whatever
# the experiment's kind, lists its runs without a score, and gives a quarter of the window to a chat.
_PAGE = """<!doctype html><title>Foresail</title><script>
localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
for (const [id, view] of Object.entries(VIEWS)) {
  const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
  if (!localStorage.getItem(key)) localStorage.setItem(key, JSON.stringify(view));
}
location.replace("./#/experiments");
</script>"""
_NAME, _DESCRIPTION = "attributes.`Run Name`", "attributes.`Description`"


def create_app(store: Store) -> FastAPI:
    """In this process, so that no command line has to survive the quoting of Windows."""
    # What `mlflow server` exports by default, and asks of those who run its app themselves.
    exported = {
        constants.BACKEND_STORE_URI_ENV_VAR: store.uri,
        constants.REGISTRY_STORE_URI_ENV_VAR: store.uri,
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: "./mlartifacts",
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
    }
    os.environ.update(exported)
    handlers.initialize_backend_stores()
    _secure_cards(store)

    def entrance() -> HTMLResponse:
        views = json.dumps(_views(store)).replace("<", r"\u003c")
        return HTMLResponse(_PAGE.replace("VIEWS", views), headers={"Cache-Control": "no-store"})

    app = create_fastapi_app()
    app.router.routes.insert(0, APIRoute(ENTRANCE, entrance))  # before MLflow's, the last of which takes all
    return app


def _secure_cards(store: Store) -> None:
    """Reading an older version's card copies it out of its tag, which the UI is about to offer for deletion."""
    for model in store.client.search_registered_models():
        for version in Registry(store, model.name).history().versions:
            with suppress(ForesailError):  # it is somebody else's model
                _ = version.card


def _views(store: Store) -> dict[str, dict[str, object]]:
    """By experiment, the first columns of its table of runs."""
    views: dict[str, dict[str, object]] = {}
    for experiment in store.client.search_experiments():
        if columns := _columns(store, experiment.experiment_id):
            views[experiment.experiment_id] = {
                "selectedColumns": columns,
                "columnOrder": [_NAME, *columns],
                "columnWidths": {_NAME: 300, _DESCRIPTION: 360},
            }
    return views


def _columns(store: Store, experiment: str) -> list[str]:
    if scored := store.client.search_runs([experiment], "params.metric != ''", max_results=1):
        metrics, tags = (scored[0].data.params["metric"], "skill"), ("decision", "champion")
    elif store.client.search_runs([experiment], "params.kind = 'trading'", max_results=1):
        metrics, tags = ("annual_return", "sharpe"), ("selected", "against_buy_and_hold")
    else:
        return []
    named = [*(f"metrics.`{name}`" for name in metrics), *(f"tags.`{name}`" for name in tags)]
    return [*named, "duration", _DESCRIPTION]
