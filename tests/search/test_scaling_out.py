"""Real processes on loopback: local workers, a Dask cluster and an MLflow server."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from toys import command, experiment_of, shop, study_of

from foresail.errors import ForesailError
from foresail.evaluation.predictions import walk_forward
from foresail.execution.workers import Workers
from foresail.search.history import History, Trial
from foresail.search.tuning import tune_models
from foresail.tracking.runs import Run
from foresail.tracking.store import Store
from foresail.tracking.trials import log_trials

pytestmark = pytest.mark.skipif(os.name != "posix", reason="processes are ended with POSIX signals")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(folder, arguments, **environment):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        arguments, cwd=folder, env=os.environ | environment, start_new_session=True, **quiet
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition):
    for _ in range(1800):
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.1)
    pytest.fail("it never happened")


def outcome(study, folder=None):
    experiment = experiment_of(shop(), study)
    tuning = tune_models(experiment, study.models, study.search, study.seed, study.executor(), folder)
    trials = [(t.point, t.state, t.scores) for history in tuning.searches.values() for t in history.trials]
    forecasts = walk_forward(experiment, tuning.models, study.seed, study.executor()).forecasts
    return trials, {name: values.median.tolist() for name, values in forecasts.items()}


SEARCH = {"horizon": 7, "models": {"linear": {}, "xgboost": {"n_estimators": 8}}, "search": {"trials": 14}}


@pytest.fixture(scope="module")
def alone():
    return outcome(study_of({"target": "sales"}, **SEARCH))


def test_two_local_workers_give_the_numbers_of_one(alone):
    assert outcome(study_of({"target": "sales"}, **SEARCH, workers=2)) == alone


def test_a_local_worker_that_dies_is_a_plain_error_and_the_next_job_runs():
    with pytest.raises(ForesailError, match="lack of memory"), Workers(2).sharing(signal.SIGKILL) as pool:
        pool.map(lambda number, _: os.kill(os.getpid(), number), [1])
    with Workers(2).sharing(10) as pool:
        assert pool.map(pow, [1, 2, 3]) == [10, 100, 1000]


def test_workers_are_single_threaded_and_run_none_of_the_users_scripts(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    (tmp_path / "random.py").write_text("print('not the standard library')")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/script.py").write_text(
        "import numpy, threadpoolctl\n"
        "from foresail.execution.workers import Workers\n"
        "print('started')\n"
        "Workers(2).warm_up(['numpy'])\n"
        "with Workers(2).sharing(None) as pool:\n"
        "    found = pool.map(lambda *_: numpy and threadpoolctl.threadpool_info(), [1, 2])\n"
        "print([{pool['num_threads'] for pool in each} for each in found])\n"
    )
    result = subprocess.run([sys.executable, "bin/script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("started\n[{1}, {1}]\n", "")


def test_workers_start_under_a_long_temporary_path(tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    program = "from foresail.execution.workers import Workers\n"
    program += "with Workers(2).sharing(2) as pool: print(pool.map(pow, [3]))"
    with_path = os.environ | {"TMPDIR": str(folder)}
    assert subprocess.check_output([sys.executable, "-c", program], env=with_path, text=True) == "[8]\n"


def test_the_same_workers_serve_a_whole_run_though_joblib_is_imported_midway(tmp_path):
    program = """if True:
        import multiprocessing
        from foresail.execution.workers import Workers
        def workers():
            with Workers(2).sharing(2) as pool:
                assert pool.map(pow, [1, 2]) == [2, 4]
            return {child.pid for child in multiprocessing.active_children()}
        before = workers()
        import joblib
        assert len(before) == 2 and workers() == before
    """
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_workers_import_ahead_of_any_job_and_an_early_exit_does_not_wait_for_them(tmp_path, platform):
    (tmp_path / "endless.py").write_text(
        "import os, pathlib, time\npathlib.Path(f'{os.getpid()}.busy').touch()\ntime.sleep(600)\n"
    )
    program = f"""if True:
        import glob, sys, time, loky, rich.progress, threadpoolctl
        sys.platform = {platform!r}
        from foresail.execution.workers import Workers
        sys.platform = "linux"
        Workers(2).warm_up(["no_such_module", "endless"])
        while not glob.glob("*.busy"):
            time.sleep(0.05)
    """
    path = os.pathsep.join([str(tmp_path), *sys.path])
    with running(tmp_path, [sys.executable, "-c", program], PYTHONPATH=path) as parent:
        assert parent.wait(60) == 0
        busy = [int(path.stem) for path in tmp_path.glob("*.busy")]
        wait_until(lambda: not any(psutil.pid_exists(pid) and alive(psutil.Process(pid)) for pid in busy))


def test_local_workers_and_their_data_do_not_outlive_a_killed_parent(tmp_path):
    program = """if True:
        import os, pathlib, time
        from foresail.execution.workers import Workers
        with Workers(2).sharing(None) as pool:
            pool.map(lambda *_: pathlib.Path(f"{os.getpid()}.busy").touch() or time.sleep(600), [1, 2])
    """
    with running(tmp_path, [sys.executable, "-c", program], TMPDIR=str(tmp_path)) as parent:
        wait_until(lambda: len(list(tmp_path.glob("*.busy"))) == 2)
        workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.busy")]
        assert list(tmp_path.glob("foresail-*"))
        parent.kill()
        wait_until(lambda: not any(map(alive, workers)))
        assert not list(tmp_path.glob("foresail-*"))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_cluster_gets_the_data_once_and_gives_the_local_numbers_though_a_worker_is_killed(
    alone, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed", reason="the extra 'dask' is not installed")
    from foresail.search.history import Journal

    port = free_port()
    address, here = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    here += ("--dashboard-address", "127.0.0.1:0")
    worker = command("dask", "worker", address, "--nthreads", 1, "--no-nanny", *here)
    with (
        running(tmp_path, command("dask", "scheduler", "--port", port, *here)),
        running(tmp_path, worker) as doomed,
        running(tmp_path, worker),
        distributed.Client(address, set_as_default=False, timeout=120) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        with Workers(cluster=address).sharing([]) as pool:
            seen = pool.map(lambda data, job: data.append(job) or (os.getpid(), len(data)), range(40))
        assert len({pid for pid, _ in seen}) == [count for _, count in seen].count(1) == 2

        added, add = [], Journal.add

        def add_and_kill(*given):
            added.append(add(*given))
            if len(added) == 9:
                doomed.kill()

        monkeypatch.setattr(Journal, "add", add_and_kill)
        assert outcome(study_of({"target": "sales"}, **SEARCH, cluster=address)) == alone
        assert len(client.nthreads()) == 1
        plugins = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
        assert not [name for name in plugins if name.startswith("foresail")]


def test_a_missing_scheduler_is_a_plain_error():
    dask = pytest.importorskip("dask", reason="the extra 'dask' is not installed")
    with socket.socket() as reserved, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        reserved.bind(("127.0.0.1", 0))
        workers = Workers(cluster=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
        with pytest.raises(ForesailError, match="No Dask scheduler answers"), workers.sharing(None):
            pass


HISTORY = History(
    method="bayesian",
    metric="mae",
    space={"depth": [1, 2, 3, 4]},
    trials=[
        Trial(point={"depth": 1}, state="complete", scores=(2, 4)),
        Trial(point={"depth": 2}, state="complete", scores=(1, 2)),
        Trial(point={"depth": 3}, state="pruned", scores=(9,)),
        Trial(point={"depth": 4}, state="failed", error="The model diverged."),
    ],
)


def logged_trials(folder):
    run = Run.start(Store(folder), "toy", "toy", {})
    log_trials(run, {"xgboost": HISTORY})
    client = run.store.client

    def children(parent):
        return client.search_runs(
            [run.experiment], f"tags.mlflow.parentRunId = '{parent}'", order_by=["params.depth"]
        )

    [search] = children(run.id)
    assert (search.data.params["best.depth"], search.data.metrics["validation_mae"]) == ("2", 1.5)
    trials = children(search.info.run_id)
    assert [point.value for point in client.get_metric_history(trials[0].info.run_id, "validation_mae")] == [
        3
    ]
    client.log_text(trials[0].info.run_id, "a user's note", "note.txt")
    assert not client.list_artifacts(search.info.run_id)
    unlike = {"mlflow.parentRunId": "", "mlflow.foresail.owner": ""}
    return [
        (
            t.info.run_name,
            t.info.status,
            t.data.params,
            t.data.metrics,
            t.data.tags | unlike,
        )
        for t in trials
    ]


def test_trials_are_the_same_nested_runs_in_the_local_store_and_on_a_server(tmp_path, monkeypatch):
    Store(tmp_path).experiment("other")
    empty, local = Store(tmp_path).database.read_bytes(), logged_trials(tmp_path)
    assert [metrics.get("validation_mae") for _, _, _, metrics, _ in local] == [3, 1.5, None, None]
    assert [name.partition("#1 ")[2] for name, *_ in local] == ["(rank 2)", "(best)", "(pruned)", "(failed)"]
    assert [status for _, status, *_ in local] == ["FINISHED"] * 3 + ["FAILED"]

    port, served = free_port(), tmp_path / "served"
    served.mkdir()
    (served / "mlflow.db").write_bytes(empty)  # saves creating another
    server = command("mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1)
    with running(served, server, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", DO_NOT_TRACK="1"):
        wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert logged_trials(served / "client") == local
        assert not (served / "client").exists()
