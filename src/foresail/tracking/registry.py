"""A study's registered models, of which one is `models:/NAME@champion`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from foresail.errors import ForesailError
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.models.catalogue import SELECTED
from foresail.monitoring.versions import Candidate, Card, ChampionHistory, Promotion
from foresail.search.tuning import Tuning
from foresail.tracking.runs import Run
from foresail.tracking.store import Store, redact
from foresail.tracking.wrapper import load_forecaster, save_model

CHAMPION = "champion"

_EVIDENCE = "evidence"
_CHAMPIONS_REMEMBERED = 200
_LAST_LOADED: dict[str, Candidate] = {}


@dataclass(frozen=True)
class Registry:
    """Moving the alias is the one step that changes the champion, and all that it points to is stored before."""

    store: Store
    name: str

    def promote(self, promotion: Promotion, run: Run) -> None:
        winner = promotion.winner
        if isinstance(winner, Candidate):
            winner = self._register(winner, promotion.reason, run)
        if winner and winner != self.champion_version():
            self._remember([*self._champions(), winner])
            self.store.client.set_registered_model_alias(self.name, CHAMPION, winner)
        self.store.client.set_registered_model_tag(self.name, "attempt", promotion.attempt)

    def roll_back(self) -> tuple["RegisteredVersion", "RegisteredVersion"]:
        """Give the alias back to the champion before this one. Returns the former version and the restored."""
        former, champions = self.champion(), self._champions()
        if len(champions) < 2:
            raise ForesailError(f"'{self.name}' had no champion before version {former.number}.")
        self.store.client.set_registered_model_alias(self.name, CHAMPION, champions[-2])
        self._remember(champions[:-1])
        self.store.client.set_model_version_tag(self.name, former.number, "rolled_back", "true")
        return former, RegisteredVersion(self, champions[-2])

    def history(self) -> ChampionHistory:
        model = self._model()
        champions = tuple(RegisteredVersion(self, number) for number in reversed(self._champions()))
        return ChampionHistory(champions, model.tags.get("attempt") if model else None)

    def champion_version(self) -> str | None:
        model = self._model()
        return str(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None

    def champion(self) -> "RegisteredVersion":
        version = self.champion_version()
        if version is None:
            raise ForesailError(f"'{self.name}' has no champion yet. Run the whole study once first.")
        return RegisteredVersion(self, version)

    def load(self, version: str | None = None) -> Forecaster:
        """A version, by default the champion."""
        with self.files(version or self.champion().number) as folder:
            return load_forecaster(folder)

    @contextmanager
    def files(self, version: str) -> Iterator[Path]:
        """A passing copy of a version's folder."""
        source = self.store.client.get_model_version_download_uri(self.name, version)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                folder = download_artifacts(source, dst_path=scratch, tracking_uri=self.store.uri)
            except (MlflowException, FileNotFoundError) as error:
                raise ForesailError(
                    f"The files of '{self.name}' version {version} cannot be read ({redact(error)[:200]}). "
                    "Restore mlruns/, or delete that version in `foresail ui` and run the study again."
                ) from None
            yield Path(folder)

    def _register(self, candidate: Candidate, reason: str, run: Run) -> str:
        client, card, backtest = self.store.client, candidate.card, candidate.backtest
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch)
            save_model(candidate.forecaster, model)
            (model / _EVIDENCE).mkdir()
            kept = backtest.forecasts["model"].isin([SELECTED, backtest.ensemble.reference])
            replace(backtest, forecasts=backtest.forecasts[kept].reset_index(drop=True)).save(
                model / _EVIDENCE
            )
            (model / _EVIDENCE / "tuning.json").write_text(
                candidate.tuning.model_dump_json(), encoding="utf-8"
            )
            client.log_artifacts(run.id, str(model), "model")
        if self._model() is None:
            client.create_registered_model(self.name)
        tags = {
            "data": card.line.task["data"],
            "line": card.line.id,
            "fingerprint": card.fingerprint,
            "trained_until": card.trained_until.isoformat(),
            "mlflow.foresail.card": card.model_dump_json(),  # the UI hides tags with this prefix
        }
        source = f"{client.get_run(run.id).info.artifact_uri}/model"
        return str(client.create_model_version(self.name, source, run.id, tags, description=reason).version)

    def _champions(self) -> list[str]:
        """The versions that have held the alias and still exist, in order, ending with the one that does."""
        model, champion = self._model(), self.champion_version()
        if model is None or champion is None:
            return []
        listed = json.loads(model.tags.get("mlflow.foresail.champions", "[]"))
        existing = {
            str(each.version) for each in self.store.client.search_model_versions(f"name = '{self.name}'")
        }
        listed = [number for number in listed if number in existing]
        if champion not in listed:  # the alias was moved by hand
            return [*listed, champion]
        return listed[: len(listed) - listed[::-1].index(champion)]

    def _remember(self, champions: list[str]) -> None:
        listed = json.dumps(champions[-_CHAMPIONS_REMEMBERED:])
        self.store.client.set_registered_model_tag(self.name, "mlflow.foresail.champions", listed)

    def _model(self) -> RegisteredModel | None:
        try:
            return self.store.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise


@dataclass(frozen=True)
class RegisteredVersion:
    """A version, whose parts are fetched when they are first used."""

    registry: Registry
    number: str

    @cached_property
    def card(self) -> Card:
        tags = self.registry.store.client.get_model_version(self.registry.name, self.number).tags
        where = f"Version {self.number} of '{self.registry.name}'"
        if "mlflow.foresail.card" not in tags:
            raise ForesailError(
                f"{where} was not registered by this Foresail. Delete it, or rename the study."
            )
        return Card.parse(json.loads(tags["mlflow.foresail.card"]), where)

    @cached_property
    def model(self) -> Candidate:
        """Several steps of a run ask for the same version, whose files never change."""
        if self._source not in _LAST_LOADED:
            _LAST_LOADED.clear()
            _LAST_LOADED[self._source] = self._load()
        return _LAST_LOADED[self._source]

    @cached_property
    def _source(self) -> str:
        return self.registry.store.client.get_model_version_download_uri(self.registry.name, self.number)

    def _load(self) -> Candidate:
        with self.registry.files(self.number) as folder:
            tuning = Tuning.model_validate_json((folder / _EVIDENCE / "tuning.json").read_bytes())
            forecaster = load_forecaster(folder)
            return Candidate(
                self.card, forecaster, Backtest.load(folder / _EVIDENCE, forecaster.ensemble), tuning
            )
