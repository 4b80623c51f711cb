"""`foresail serve` and `foresail ui`."""

import os
import signal
import socket
import warnings
from collections.abc import Callable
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

_LIGHT_AND_SILENT = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "DO_NOT_TRACK": "1",
}
_host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. There is no login, so anyone who can reach it has access.",
)


def _port_option(default: int) -> Callable:
    return click.option(
        "--port",
        type=click.IntRange(1, 65535),
        default=default,
        show_default=True,
        help="The port to listen on.",
    )


@click.command()
@source_argument
@study_option
@_host_option
@_port_option(5001)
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
    click.echo(f"Serving {study.name} version {model.version} at {_address(host, port)}/invocations")
    uvicorn.run(create_app(model), host=host, port=port, log_level="warning")


@click.command()
@_host_option
@_port_option(5000)
def ui(host: str, port: int) -> None:
    """Open this folder's runs and models in a light MLflow UI, with telemetry off."""
    os.environ.update(_LIGHT_AND_SILENT)
    warnings.simplefilter("ignore")  # MLflow's own, about which a user can do nothing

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

    import uvicorn

    from foresail.tracking.ui import ENTRANCE, create_app

    with store.failing_plainly():
        app = create_app(store)
    click.echo(f"Open {_address(host, port)}{ENTRANCE}\nCtrl-C stops the UI.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped
    uvicorn.run(app, host=host, port=port, log_level="warning", timeout_graceful_shutdown=3)


def _address(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    place = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{place}:{port}"


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise ForesailError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
