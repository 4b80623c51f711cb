"""A study's registered models, of which one is `models:/NAME@champion`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from foresail.errors import ForesailError
from foresail.evaluation.backtest import Backtest
from foresail.forecaster.forecaster import Forecaster
from foresail.models.catalogue import SELECTED
from foresail.monitoring.versions import Candidate, Card, ChampionHistory, Promotion
from foresail.search.tuning import Tuning
from foresail.tracking.relocation import local_path
from foresail.tracking.runs import Run, as_markdown
from foresail.tracking.store import Store, redact
from foresail.tracking.wrapper import load_forecaster, save_model, share_code

CHAMPION = "champion"

_MODEL, _EVIDENCE, _CARD = "model", "evidence", "card.json"
_CHAMPIONS, _CARD_TAG = "mlflow.foresail.champions", "mlflow.foresail.card"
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
        """A version's folder, to be read only. One that is on a server comes as a passing copy."""
        source = self.store.client.get_model_version_download_uri(self.name, version)
        try:
            with _fetched(self.store, source) as folder:
                yield folder
        except (MlflowException, FileNotFoundError) as error:
            raise _unreadable(self.name, version, error) from None

    def _register(self, candidate: Candidate, reason: str, run: Run) -> str:
        client, card, champion = self.store.client, candidate.card, self.champion_version()
        with run.folder(_MODEL) as model:
            save_model(candidate.forecaster, model)
            _save_evidence(candidate, model / _EVIDENCE)
            if champion and (
                earlier := local_path(client.get_model_version_download_uri(self.name, champion))
            ):
                share_code(model, earlier)
        if self._model() is None:
            client.create_registered_model(self.name)
        tags = {
            "data": card.line.task["data"],
            "line": card.line.id,
            "fingerprint": card.fingerprint,
            "trained_until": card.trained_until.isoformat(),
        }
        source = f"{run.info.artifact_uri}/{_MODEL}"
        version = client.create_model_version(
            self.name, source, run.id, tags, description=as_markdown(reason)
        )
        return str(version.version)

    def _champions(self) -> list[str]:
        """The versions that have held the alias and still exist, in order, ending with the one that does."""
        model, champion = self._model(), self.champion_version()
        if model is None or champion is None:
            return []
        versions = self.store.client.search_model_versions(f"name = '{self.name}'")
        existing = {str(each.version): each.tags for each in versions}
        if _CHAMPIONS in model.tags:
            listed = [number for number in json.loads(model.tags[_CHAMPIONS]) if number in existing]
        else:  # the tag was deleted, but only a promoted model becomes a version
            listed = sorted((number for number in existing if "rolled_back" not in existing[number]), key=int)
        if champion not in listed:  # the alias was moved by hand
            return [*listed, champion]
        return listed[: len(listed) - listed[::-1].index(champion)]

    def _remember(self, champions: list[str]) -> None:
        listed = json.dumps(champions[-_CHAMPIONS_REMEMBERED:])
        self.store.client.set_registered_model_tag(self.name, _CHAMPIONS, listed)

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
        """From the version's files, where no click in the UI can delete it. Up to 0.2 it was only a tag."""
        if text := self._entry.tags.get(_CARD_TAG):
            self._copy_into_files(text)
        else:
            try:
                with _fetched(self.registry.store, f"{self._source}/{_EVIDENCE}/{_CARD}") as file:
                    text = file.read_text(encoding="utf-8")
            except (MlflowException, FileNotFoundError) as error:
                raise _unreadable(self.registry.name, self.number, error) from None
        return Card.parse(json.loads(text), f"Version {self.number} of '{self.registry.name}'")

    def params(self) -> dict[str, str]:
        """Those of the run that registered it."""
        run = self._entry.run_id
        return self.registry.store.client.get_run(run).data.params if run else {}

    @cached_property
    def model(self) -> Candidate:
        """Several steps of a run ask for the same version, whose files never change."""
        if self._source not in _LAST_LOADED:
            _LAST_LOADED.clear()
            _LAST_LOADED[self._source] = self._load()
        return _LAST_LOADED[self._source]

    @cached_property
    def _entry(self) -> ModelVersion:
        return self.registry.store.client.get_model_version(self.registry.name, self.number)

    def _copy_into_files(self, card: str) -> None:
        client, run, evidence = self.registry.store.client, str(self._entry.run_id), f"{_MODEL}/{_EVIDENCE}"
        with suppress(MlflowException, OSError):  # a reader may lack the right to write
            files = {each.path for each in client.list_artifacts(run, evidence)}
            if files and f"{evidence}/{_CARD}" not in files:
                client.log_text(run, card, f"{evidence}/{_CARD}")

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


def _save_evidence(candidate: Candidate, folder: Path) -> None:
    folder.mkdir()
    backtest = candidate.backtest
    kept = backtest.forecasts["model"].isin([SELECTED, backtest.ensemble.reference])
    replace(backtest, forecasts=backtest.forecasts[kept].reset_index(drop=True)).save(folder)
    (folder / "tuning.json").write_text(candidate.tuning.model_dump_json(), encoding="utf-8")
    (folder / _CARD).write_text(candidate.card.model_dump_json(indent=1), encoding="utf-8")


@contextmanager
def _fetched(store: Store, uri: str) -> Iterator[Path]:
    """A file or folder where it lies, or a passing copy of one that is on a server."""
    if path := local_path(uri):
        yield path
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(download_artifacts(uri, dst_path=scratch, tracking_uri=store.uri))


def _unreadable(name: str, version: str, error: Exception) -> ForesailError:
    return ForesailError(
        f"The files of '{name}' version {version} cannot be read ({redact(error)[:200]}). They are lost, or "
        "Foresail did not register it. Restore mlruns/, or delete that version in `foresail ui` and run the "
        "study again."
    )
