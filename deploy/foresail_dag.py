"""An Airflow 3 DAG that retrains each study in turn and then checks on them all.

Foresail runs as a command from its own environment, so Airflow needs none of its packages.
"""

import shlex
from pathlib import PurePath

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, CronTriggerTimetable

FOLDER = "/srv/forecasts"
FORESAIL = f"{FOLDER}/.venv/bin/foresail"
STUDIES = ["bdi.yml", "claims.yml"]

with DAG(
    "foresail",
    schedule=CronTriggerTimetable("30 6 * * mon", timezone="Asia/Seoul"),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,  # a study already uses every core
    default_args={"cwd": FOLDER},
):
    retrains = [
        BashOperator(
            task_id=f"retrain_{PurePath(study).stem}",
            # 3 means that it finished, with alerts, so there is nothing to try again.
            bash_command=f"{shlex.join([FORESAIL, 'retrain', study])} || [ $? -eq 3 ]",
            retries=1,
        )
        for study in STUDIES
    ]
    # It fails, and the DAG's run with it, if any study needs attention.
    status = BashOperator(
        task_id="status",
        bash_command=shlex.join([FORESAIL, "status", *STUDIES]),
        trigger_rule="all_done",
    )
    status.set_upstream(retrains)
