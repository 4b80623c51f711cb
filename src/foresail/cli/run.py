"""`foresail run`."""

import json
from pathlib import Path
from typing import Any

import click

from foresail.cli.read import reading_options, repeatable
from foresail.cli.studies import (
    each_study,
    is_study_file,
    load_studies,
    params_option,
    run_each,
    run_pipeline,
    study_option,
)
from foresail.errors import ForesailError
from foresail.files import replacing


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@repeatable("--target", "COL", "The column to forecast.")
@click.option("--horizon", help="Steps ahead, or a span such as 4W or 3M; by default one season.")
@click.option("--lead", type=int, help="Steps to skip after the newest value.")
@click.option("--absent", type=click.Choice(["zero", "missing"]), help="What a step without a row means.")
@click.option("--resample", metavar="1D", help="Sum the rows by this period first.")
@click.option("--holidays", help="A country code, such as KR.")
@click.option("--quantile", "quantiles", type=float, multiple=True, help="Such as 0.99. May be repeated.")
@click.option(
    "--above", type=float, multiple=True, help="Give the chance of exceeding this. May be repeated."
)
@study_option
@params_option
@reading_options
def run(files: tuple[str, ...], only: str | None, params: dict[str, Any], **options: Any) -> None:
    """Run the studies in each FILE, a YAML file; or forecast FILE, a data file, and save the study used.

    A study that fails does not stop the others. It is named at the end, and the exit code is 1.
    """
    data = {
        name: list(v) if isinstance(v, tuple) else v for name, v in options.items() if v not in (None, ())
    }
    task: dict[str, Any] = {
        name: data.pop(name) for name in ("horizon", "lead", "quantiles", "above") if name in data
    }
    task |= {"horizon": int(task["horizon"])} if task.get("horizon", "").isdecimal() else {}
    data |= {"resample": {"every": data["resample"], "how": "sum"}} if "resample" in data else {}
    if not all(map(is_study_file, files)):
        if len(files) > 1:
            raise click.UsageError("Give study files, or one data file. Put a glob of data files in quotes.")
        _run_data_file(Path(files[0]), data, task, params)
        return
    if data or task:
        option = next(iter(data or task))
        key = f"data.{option}" if data else option
        raise ForesailError(
            f"--{option.replace('_', '-')} is for a data file. With a study file, write --params STUDY.{key}=VALUE."
        )
    run_each(each_study(files, only, params), params)


def _run_data_file(file: Path, data: dict[str, Any], task: dict[str, Any], params: dict[str, Any]) -> None:
    """The study file appears only once the run has succeeded, and never in place of one the user has changed."""
    from omegaconf import OmegaConf

    from foresail.pipelines.config import overridden

    name = _name_for(file, data)
    # Escaped, or a name would be read as a reference to another setting.
    data = json.loads(json.dumps({"path": str(file)} | data).replace("${", r"\\${"))
    study = {"data": data} | task
    text = OmegaConf.to_yaml(overridden({name: study}, params))
    candidates = (
        Path(f"{name}.yml" if number == 1 else f"{name}_{number}.yml") for number in range(1, 10_000)
    )
    saved = next(path for path in candidates if not path.exists() or path.read_bytes() == text.encode())
    with replacing(saved) as draft:
        draft.write_bytes(text.encode())
        load_studies(draft, {})[name].warm_up()
        run_pipeline(draft, {}, name)
    click.echo(f"Study: {saved}")


def _name_for(file: Path, data: dict[str, Any]) -> str:
    """The file's name, unless a study of that name forecasts something else and has a champion to lose."""
    from foresail.study import study_name

    target, parent = data.get("target", ""), file.resolve().parent
    folder = "" if parent == Path.cwd() else parent.name
    names = [
        file.stem,
        f"{folder} {file.stem} {target}",
        *(f"{file.stem} {number}" for number in range(2, 10_000)),
    ]
    return next(name for name in map(study_name, names) if not _is_taken(name, file, data))


def _is_taken(name: str, file: Path, data: dict[str, Any]) -> bool:
    try:
        theirs = load_studies(Path(f"{name}.yml"), {})[name].data
    except (ForesailError, KeyError):
        return False
    ours = theirs.parse(data)
    same_target = (
        not (ours.target and theirs.target) or str(ours.target).casefold() == str(theirs.target).casefold()
    )
    same_file = [Path(path).resolve() for path in theirs.path] == [file.resolve()]
    return not (same_file and same_target and (ours.series, ours.sheet) == (theirs.series, theirs.sheet))
