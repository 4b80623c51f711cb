"""The one loader of settings, for `kedro` and `foresail` alike."""

import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from kedro.config import MissingConfigException, OmegaConfigLoader
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from foresail.errors import ForesailError, suggest
from foresail.models.catalogue import as_mapping
from foresail.models.own import look_beside
from foresail.study import BaseStudy, parse_study

warnings.filterwarnings("ignore", message=r"register_new_resolver\(\) is deprecated")  # Kedro's own call


class StudyLoader(OmegaConfigLoader):
    """`conf_source` is a Kedro conf folder, or one file of studies with an optional `conf/` in the working folder.

    Parameters come out as typed studies. The project's catalog is laid over the packaged one. With `only`, no other
    study is read, so that a mistake in one does not stop the rest.
    """

    def __init__(
        self,
        conf_source: str,
        env: str | None = None,
        runtime_params: dict | None = None,
        only: str | None = None,
    ) -> None:
        source, self.only = Path(conf_source), only
        self.study_file = source if source.suffix.lower() in (".yml", ".yaml") else None
        self.overrides = runtime_params or {}
        folder = Path("conf") if self.study_file else source
        present = [name for name in ("base", "local") if (folder / name).is_dir() or folder.is_file()] or [
            "base"
        ]
        super().__init__(
            str(folder),
            env,
            base_env=present[0],
            default_run_env=present[-1],
            merge_strategy={"parameters": "soft"},
        )

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "parameters":
            return dict(self.studies)
        if key == "credentials":
            return self._credentials()
        return self._catalog() if key == "catalog" else super().__getitem__(key)

    @cached_property
    def studies(self) -> dict[str, BaseStudy]:
        return {name: self.study(name) for name in ([self.only] if self.only else self.settings)}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """By study, as written and then overridden."""
        declared = {
            name: values for name, values in self._declared().items() if not str(name).startswith("_")
        }
        if not declared:
            raise ForesailError(f"There is no study in {self.study_file or self.conf_source}.")
        return overridden(declared, self.overrides)

    def study(self, name: str) -> BaseStudy:
        source = self.study_file or Path(self.conf_source)
        if name not in self.settings:
            raise ForesailError(
                f"There is no study '{name}' in {source}. {suggest(name, map(str, self.settings))}"
            )
        look_beside(source.parent)
        try:
            return parse_study(name, self.settings[name])
        except ForesailError as error:  # an address in the wrong place may hold a password
            raise ForesailError(re.sub(r"(?<=\w://)[^\s'\"]+", "***", error.message)) from None

    def _declared(self) -> dict[Any, Any]:
        source = self.study_file or self.conf_source
        try:
            if self.study_file is None:
                return super().__getitem__("parameters")
            declared = OmegaConf.to_container(OmegaConf.load(self.study_file), resolve=True)
        except (OSError, ValueError, yaml.YAMLError, OmegaConfBaseException, MissingConfigException) as error:
            raise ForesailError(f"Cannot read the settings in {source}: {_without_values(error)}") from None
        if not isinstance(declared, dict):
            raise ForesailError(f"{source} should hold studies by name, not a list.")
        return declared

    def _credentials(self) -> dict[str, Any]:
        try:
            return super().__getitem__("credentials")
        except MissingConfigException:
            return {}
        except yaml.MarkedYAMLError as error:
            place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "a file"
            problem = f"{place} is not valid YAML. Put the value in single quotes"
        except OmegaConfBaseException as error:
            problem = f"{error.full_key} refers to a value, such as an environment variable, that is not set"
        except (ValueError, yaml.YAMLError):
            problem = "they should be YAML in UTF-8, with each name in one file"
        raise ForesailError(f"Cannot read the credentials in {self.conf_source}: {problem}.")

    def _catalog(self) -> dict[str, Any]:
        sources = {
            f"{name}.source": {
                "type": "foresail.pipelines.datasets.SourceFiles",
                "settings": study.data.model_dump_json(),
                # Not by name, or Kedro would stop every study for the credentials that one lacks.
                "credentials": self["credentials"] if study.data.sql else None,
            }
            for name, study in self.studies.items()
        }
        try:
            own = super().__getitem__("catalog")
        except MissingConfigException:
            own = {}
        packaged = (
            yaml.safe_load(path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("catalog.yml"))
        )
        return {name: entry for catalog in (*packaged, sources, own) for name, entry in catalog.items()}


def _without_values(error: Exception) -> str:
    """A parser quotes the text that it stumbled on, which may be a secret."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}."
    if "webhook" in str(getattr(error, "full_key", "")):
        return "monitor.webhook refers to a value that cannot be found."
    return str(error)


def overridden(studies: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """The settings of `studies` after `--params`."""
    require_studies(params, list(studies))
    return _merge(studies, params)


def require_studies(params: dict[str, Any], studies: list[str]) -> None:
    for name in params:
        if name not in studies:
            raise ForesailError(
                f"--params: there is no study '{name}'. Start with a study's name, as in "
                f"{studies[0]}.horizon=7. {suggest(name, map(str, studies))}"
            )


def _merge(base: Any, override: Any) -> Any:
    """`override` laid over `base` key by key, so that one setting leaves the others in place."""
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    merged = dict(base)
    for key, value in override.items():
        before = as_mapping(base.get(key, "default")) if key == "models" and "data" in base else base.get(key)
        merged[key] = _merge(before, value)
    return merged
