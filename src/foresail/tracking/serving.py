"""MLflow's scoring server around whichever version is the champion."""

import io
import json
import sys
import threading
import time
import warnings
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server

from foresail.errors import DataWarning
from foresail.monitoring.ledger import read_entries
from foresail.tracking.registry import Registry
from foresail.tracking.wrapper import Served

MAX_REQUEST_BYTES = 200 * 2**20
_CHECK_SECONDS = 5
_MOST_ALERTS, _LONGEST_ALERT = 3, 300  # proxies refuse long headers
_ALERTS = ContextVar[list[str]]("alerts")
_OUTPUT = ContextVar("output", default="forecast")


class ServedChampion:
    """The champion, as the scoring server expects a model. A promotion or rollback takes effect within seconds."""

    def __init__(
        self, registry: Registry, params: dict[str, Any] | None = None, ledger: Path | None = None
    ) -> None:
        """`params` hold for a request that does not give its own. `ledger` is the folder with the study's overrides."""
        self.params, self.ledger = params or {}, ledger
        self.registry, self.version = registry, registry.champion().number
        self.served = Served(registry.load(self.version))
        self._follow_alias()
        self._turn = threading.Lock()  # rival threads would only slow each other down
        self.metadata = Model()

    def predict(self, history: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """`history` may be the bytes of a text file."""
        with self._turn, warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", DataWarning)
            if time.monotonic() - self._checked > _CHECK_SECONDS:
                self._follow_alias()
            rows = self.served.predict(history, self.params | {"output": _OUTPUT.get()} | (params or {}))
        _ALERTS.get([]).extend(str(each.message) for each in warned if each.category is DataWarning)
        return rows.assign(
            **{name: _as_text(column) for name, column in rows.items() if column.dtype.kind == "M"}
        )

    def _follow_alias(self) -> None:
        try:
            champion = self.registry.champion()
            if (version := champion.number) != self.version:
                self.served, self.version = Served(self.registry.load(version)), version
                print(f"Now serving version {version}.", flush=True)
            if self.ledger:
                self.served.overrides = read_entries(self.ledger).standing(champion.card.line.id)
        except Exception as error:  # a registry that is down must not take the server with it
            cause = self.registry.store.explain(error) or error
            print(f"Still serving version {self.version}. {cause}", file=sys.stderr)
        self._checked = time.monotonic()


def create_app(model: ServedChampion) -> FastAPI:
    app = scoring_server.init(model)  # type: ignore[arg-type]

    @app.middleware("http")
    async def screen(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if request.method == "POST":
            if "content-type" not in request.headers:
                return _refusal(415, "Send a Content-Type of text/csv or application/json.")
            if "content-length" not in request.headers:
                return _refusal(411, "Send a Content-Length.")
            if int(request.headers["content-length"]) > MAX_REQUEST_BYTES:
                return _refusal(
                    413, f"A request may hold {MAX_REQUEST_BYTES // 2**20} MB. Send fewer series."
                )
        if request.url.path == "/aggregates":  # the same request and refusals as for a forecast
            request.scope["path"] = "/invocations"
            _OUTPUT.set("aggregates")
        _ALERTS.set(alerts := list[str]())
        is_text = request.headers.get("content-type", "").lower().startswith("text/csv")
        if is_text and (request.method, request.scope["path"]) == ("POST", "/invocations"):
            response = await run_in_threadpool(_answer_text, model, await request.body())
        else:
            response = await answer(request)
        if alerts:
            response.headers["X-Alerts"] = json.dumps(
                [alert[:_LONGEST_ALERT] for alert in alerts[:_MOST_ALERTS]]
            )
        response.headers["X-Model-Version"] = model.version
        return response

    return app


def _answer_text(model: ServedChampion, body: bytes) -> Response:
    """MLflow would read it with pandas, which takes a row with one cell too many for another table."""
    try:
        rows = model.predict(body)
    except MlflowException as error:
        return _refusal(400, error.message)
    scoring_server.predictions_to_json(rows, text := io.StringIO())
    return Response(text.getvalue(), media_type="application/json")


def _as_text(times: pd.Series) -> np.ndarray:
    """As MLflow's encoder would spell them, but each only once."""
    which, distinct = pd.factorize(times)
    return np.array([*(each.isoformat() for each in distinct), None], dtype=object)[which]


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error_code": "BAD_REQUEST", "message": message}, status)
