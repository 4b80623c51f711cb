"""`foresail ui`, and the database behind it."""

import signal
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from browsing import chromium
from toys import command

from foresail.tracking.registry import Registry
from foresail.tracking.store import Store

RELEASED = Path(__file__).parents[1] / "released" / "0.2.0.tar.xz"


@pytest.fixture
def project(tmp_path):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(folder := tmp_path / "새 폴더", filter="data")
    return folder


@contextmanager
def ui(folder, stop):
    """The address that it prints. The signal `stop` must then end it without a word."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        command("foresail", "ui", "--port", port),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            address = process.stdout.readline().split()[-1]
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(address, trust_env=False, timeout=60).raise_for_status()
                    break
                time.sleep(0.1)
            yield address
            process.send_signal(stop)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
        finally:
            process.kill()


def test_the_printed_address_and_a_click_on_a_study_show_its_runs_and_their_scores(project):
    with chromium() as browser, ui(project, signal.SIGTERM) as address:
        tab = browser.new_page(viewport={"width": 1500, "height": 800})
        tab.set_default_timeout(90_000)
        tab.goto(address)
        tab.get_by_role("link", name="shop", exact=True).click()
        tab.get_by_role("link", name="shop.retrain").first.wait_for()
        assert float(tab.locator(".ag-row [col-id='metrics.`mase`']", has_text=".").first.inner_text()) > 0


def test_an_older_champion_outlives_the_deletion_of_its_card_in_the_ui(project):
    registry = Registry(Store(project), "shop")
    tag = {"name": "shop", "version": registry.champion_version(), "key": "mlflow.foresail.card"}
    stored = registry.store.client.get_model_version("shop", tag["version"]).tags[tag["key"]]
    with ui(project, signal.SIGINT) as address:
        deletion = httpx.URL(address).join("/ajax-api/2.0/mlflow/model-versions/delete-tag")
        httpx.request("DELETE", deletion, json=tag, trust_env=False).raise_for_status()
    assert registry.champion().card.fingerprint in stored


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="open files are listed in /proc")
def test_a_new_database_is_closed_when_it_is_renamed_as_windows_requires(tmp_path, monkeypatch):
    was_open, rename = [], Path.replace

    def replace(draft, path):
        was_open.append(draft.resolve() in {each.resolve() for each in Path("/proc/self/fd").iterdir()})
        return rename(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    assert Store(tmp_path).experiment("toy") == "1"
    assert was_open == [False]
