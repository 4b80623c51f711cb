"""`foresail status` and `foresail test-alert`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foresail.cli.studies import each_study, loader_of, sources_argument, study_option
from foresail.errors import AlertsRaised, ForesailError
from foresail.files import replacing

if TYPE_CHECKING:
    from foresail.messages import Language

_REPORTS = Path("data", "08_reporting")


@click.command()
@sources_argument
@click.option("--language", type=click.Choice(["en", "ko"]), help="By default that of most of the studies.")
def status(sources: tuple[str, ...], language: "Language | None") -> None:
    """Show where each study in this folder stands, and write index.html. Exit code 3 means that some need attention."""
    from statistics import mode

    found = each_study(sources or _study_files(), None, {})
    # `foresail run FILE.csv` may save one study in several files, and the newest is the one in use.
    studies = {each.name: each.study for each in sorted(found, key=lambda each: _modified(each.file))}

    from foresail.pipelines.locks import is_running
    from foresail.report.overview import Overview
    from foresail.report.text import Text
    from foresail.tracking.store import Store
    from foresail.workflows.status import standing_of, unreadable

    store, now, standings, languages = Store(Path.cwd()), datetime.now().astimezone(), [], []
    for name, study in sorted(studies.items()):
        if isinstance(study, ForesailError):
            standings.append(unreadable(name, study))
        else:
            standings.append(standing_of(study, store, now, is_running(store.root, name)))
            languages.append(study.report.language)
    overview = Overview(standings, now, Text(language or mode(languages or ["en"])))
    click.echo(overview.table())
    page = store.root / _REPORTS / "index.html"
    try:
        with replacing(page) as draft:
            draft.write_text(overview.html(), encoding="utf-8")
    except OSError as error:
        raise ForesailError(f"Cannot write {page}: {error.strerror}.") from None
    click.echo(f"\n{overview.t('overview.page', path=page)}")
    if overview.troubled:
        raise AlertsRaised(overview.concerns())


@click.command("test-alert")
@sources_argument
@study_option
def test_alert(sources: tuple[str, ...], only: str | None) -> None:
    """Send a test message to the addresses that a study's alerts go to."""
    from foresail.messages import Message
    from foresail.monitoring.notifications import notify
    from foresail.monitoring.status import Alert

    alerts, failures = [Alert(kind="test", message=Message("notifications.test"))], []
    for file, name, study in each_study(sources, only, {}):
        try:
            if isinstance(study, ForesailError):
                raise study
            addresses = study.monitor.addresses(loader_of(file, {})["credentials"])
        except ForesailError as error:
            failures.append(error.message)
            continue
        if addresses:
            failures += (missed := notify(addresses, name, alerts, study.report.language))
            click.echo(f"{name}: sent to {len(addresses) - len(missed)} of {len(addresses)} address(es).")
        else:
            failures.append(
                f"{name} has no address. Set monitor.credentials, monitor.webhook or FORESAIL_WEBHOOK."
            )
    if failures:
        raise ForesailError("\n".join(failures))


def _study_files() -> list[str]:
    files = [str(path) for path in sorted(Path().glob("[!.]*.y*ml")) if _may_hold_studies(path)]
    if any(Path("conf").rglob("parameters*")):
        files.append("conf")
    if not files:
        raise ForesailError(f"There is no study file in {Path.cwd()}. Run this beside them, or name them.")
    return files


def _may_hold_studies(path: Path) -> bool:
    """Other tools keep YAML here too. A file that is not even YAML is worth a look."""
    import yaml

    def is_study(name: Any, values: Any) -> bool:
        has_data = isinstance(values, dict) and values.get("data") and name != "volumes"  # Compose's
        return bool(has_data) or (isinstance(name, str) and name in reported)

    reported = {folder.name for folder in _REPORTS.glob("*/")}
    try:
        declared = yaml.load(path.read_bytes(), yaml.BaseLoader)  # it takes any tool's tags as plain text
    except (OSError, yaml.YAMLError):
        return True
    return path.stem in reported or (
        isinstance(declared, dict) and any(is_study(*each) for each in declared.items())
    )


def _modified(file: Path) -> float:
    return file.stat().st_mtime if file.exists() else 0.0
