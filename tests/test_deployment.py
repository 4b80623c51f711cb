"""The recipes for cron, Airflow and a container, as far as they can be run without those."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from toys import shell

CHECKOUT = Path(__file__).parents[1]


def stand_in(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}")
    path.chmod(0o755)


@pytest.mark.parametrize(("utc", "runs"), [("Jan 5 2025 21:30", True), ("Jan 6 2025 06:30", False)])
def test_the_crontab_for_another_zone_runs_on_monday_morning_in_seoul(tmp_path, utc, runs):
    line = re.search(r"^30 \* \* \* \*(.*)", (CHECKOUT / "docs/retraining.md").read_text("utf-8"), re.M)[1]
    assert not re.search(r"(?<!\\)%", line)  # cron would end the command there
    stand_in(tmp_path / "date", f'exec {shutil.which("date")} -d "{utc} UTC" "$@"')
    stand_in(tmp_path / ".venv/bin/foresail", "true")
    command = line.replace("\\%", "%").replace("/srv/sales", str(tmp_path))
    subprocess.run(command, shell=True, env={"PATH": f"{tmp_path}:{os.defpath}"})
    assert (tmp_path / "retrain.log").exists() == runs


@pytest.mark.parametrize(
    ("code", "failed"), [(0, []), (3, ["status"]), (1, ["retrain", "retrain", "status"])]
)
def test_alerts_fail_only_the_dags_last_task(tmp_path, code, failed):
    airflow = mock.MagicMock()
    modules = dict.fromkeys(("airflow.sdk", "airflow.providers.standard.operators.bash"), airflow)
    with mock.patch.dict(sys.modules, modules):
        folder = runpy.run_path(CHECKOUT / "deploy" / "foresail_dag.py")["FOLDER"]
    stand_in(tmp_path / ".venv/bin/foresail", f"exit {code}")
    commands = [
        each.kwargs["bash_command"].replace(folder, str(tmp_path))
        for each in airflow.BashOperator.call_args_list
    ]
    assert [each.split()[1] for each in commands if subprocess.call(["bash", "-c", each])] == failed


def test_the_image_copies_all_that_the_package_is_built_from(tmp_path):
    lines = re.findall(r"^COPY (.*) \S+$", (CHECKOUT / "deploy" / "Dockerfile").read_text(), re.M)
    copied = " ".join(lines).split()
    assert sorted(copied) == re.findall(
        "^!(.*)", (CHECKOUT / "deploy/Dockerfile.dockerignore").read_text(), re.M
    )
    for name in copied:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, tmp_path / name)
    built = shell(tmp_path, "python", "-m", "hatchling", "build", "-t", "wheel")
    assert built.returncode == 0, built.stderr
