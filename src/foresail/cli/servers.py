"""`foresail serve` and `foresail ui`."""

import os
import socket
import sys
from pathlib import Path

import click

from foresail.cli.studies import (
    choose_studies,
    ledger_folder,
    one_forecasting_study,
    source_argument,
    study_option,
)
from foresail.errors import ForesailError

_PORTS = click.IntRange(1, 65535)
_MODEL_TRAINING_PAGE = "#/experiments?workflowType=machine_learning"  # the UI opens on language models
_LIGHT_AND_SILENT = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "DO_NOT_TRACK": "1",
    "PYTHONWARNINGS": "ignore",
}
host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. There is no login, so anyone who can reach it has access.",
)


@click.command()
@source_argument
@study_option
@host_option
@click.option("--port", type=_PORTS, default=5001, show_default=True)
def serve(source: str | None, only: str | None, host: str, port: int) -> None:
    """Serve the champion over HTTP: POST history to /invocations for its forecast, or to /aggregates."""
    study = one_forecasting_study(*choose_studies(source, only, {}))
    _require_free(host, port)

    import uvicorn

    from foresail.tracking.registry import Registry
    from foresail.tracking.serving import ServedChampion, create_app
    from foresail.tracking.store import Store

    store = Store(Path.cwd())
    with store.failing_plainly():
        model = ServedChampion(
            Registry(store, study.name),
            {
                "quantiles": study.quantiles,
                "above": study.above,
                "accept_shifts": study.data.gate.accept_shifts,
            },
            ledger_folder(study.name),
        )
    click.echo(f"Serving {study.name} version {model.version} at http://{host}:{port}/invocations")
    uvicorn.run(create_app(model), host=host, port=port, log_level="warning")


@click.command()
@host_option
@click.option("--port", type=_PORTS, default=5000, show_default=True)
def ui(host: str, port: int) -> None:
    """Open this folder's runs and models in a light MLflow UI, with telemetry off."""
    from foresail.tracking.store import Store, redact

    store = Store(Path.cwd())
    if store.server and store.server.startswith("http"):
        click.echo(
            f"Runs go to the server in MLFLOW_TRACKING_URI, which has its own UI: {redact(store.server)}"
        )
        return
    if not (store.server or store.database.exists()):
        raise ForesailError(f"There is no mlflow.db in {store.root}. Run a study here first.")
    _require_free(host, port)
    environment = os.environ | _LIGHT_AND_SILENT | {"MLFLOW_BACKEND_STORE_URI": store.uri}
    options = ["--host", host, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    click.echo(f"In a few seconds, open http://{host}:{port}/{_MODEL_TRAINING_PAGE}\nCtrl-C stops the UI.")
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise ForesailError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
