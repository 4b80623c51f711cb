"""The manual's commands, examples and links."""

import ast
import re
import shlex
import shutil
import sys
import tomllib
from contextlib import chdir
from pathlib import Path

import click
import pytest
import yaml
from pydantic import BaseModel
from toys import backtest_of, foresail, output, shop, study_of

from foresail import __all__ as FUNCTIONS
from foresail.cli import main
from foresail.models.catalogue import CATALOGUE
from foresail.study import Study, parse_study

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def follow(page, folder):
    """Run a page's commands word for word, but with one quick model. Returns the last folder and what was printed."""
    printed = {}
    for program, *arguments in commands(page):
        if program == "cd":
            folder /= arguments[0]
        elif program == "foresail" and arguments[0] not in ("ui", "serve", "schedule"):
            if arguments[0] in ("run", "retrain"):
                study = Path(arguments[1]).stem
                arguments += ["--params", f"{study}.models=linear,{study}.workers=1"]
            result = foresail(folder, *arguments)
            assert result.exit_code == 0, (arguments, result.output)
            printed[arguments[0]] = result.output
    return folder, printed


def test_the_readme_commands_run_on_the_samples(tmp_path):
    folder, printed = follow(CHECKOUT / "README.md", tmp_path)
    assert {"init", "read", "run", "forecast", "retrain", "status"} <= set(printed)
    assert len(output(folder, "forecast.csv", "claims")) == 28


def test_the_tutorial_runs_as_written(tmp_path):
    page = CHECKOUT / "docs" / "tutorial.md"
    folder, printed = follow(page, tmp_path)
    assert blocks(page, "yaml")[0] in (folder / "claims.yml").read_text(encoding="utf-8")
    assert len(output(folder, "forecast.csv", "load_simulated")) == 24
    assert "replaces version 1 as the champion" in printed["retrain"]
    assert "The last forecast, from 2024-11-24" in printed["retrain"]
    assert re.search(r"claims .* OK .* version 2 .*\nload_simulated .* OK .* version 1", printed["status"])
    for path in re.findall(r"`(data/\S+)`", page.read_text(encoding="utf-8")):
        assert (folder / path).exists(), path


def test_troubleshooting_quotes_real_messages():
    """Apart from the examples in italics, each quotation is in one string of the source, in the same order."""
    package, strings = CHECKOUT / "src" / "foresail", []
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.JoinedStr):
                strings.append("".join(part.value for part in node.values if isinstance(part, ast.Constant)))
            elif isinstance(node, ast.Constant):
                strings.append(str(node.value))
    for file in package.glob("strings/*.toml"):
        entries = tomllib.loads(file.read_text(encoding="utf-8")).values()
        strings += [entry["en"] for entry in entries]
    source = "\n".join(strings)
    page = (CHECKOUT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    quotes = re.findall(r"^> (.*)", page, re.MULTILINE)
    patterns = {quote: ".*".join(map(re.escape, filter(None, quote.split("*")[::2]))) for quote in quotes}
    assert len(quotes) > 30
    assert [quote for quote, pattern in patterns.items() if not re.search(pattern, source)] == []


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page.parent.name == "how-to" and "foresail init" in "".join(blocks(page, "sh"))
    ],
    ids=lambda page: page.stem,
)
def test_a_how_to_runs_as_written(tmp_path, page):
    """But with one quick model."""
    folder, text = tmp_path, page.read_text(encoding="utf-8")
    for program, *arguments in commands(page):
        if program == "cd":
            folder /= arguments[0]
            for name, content in re.findall(
                r"(?:this|it) as `(\S+)`.*?^```\w+\n(.*?)^```", text, re.DOTALL | re.MULTILINE
            ):
                (folder / name).write_text(content, encoding="utf-8")
        else:
            study = Path(arguments[1]).stem
            quick = [f"--params={study}.models=linear,{study}.workers=1"] * (arguments[0] == "run")
            result = foresail(folder, *arguments, *quick)
            assert result.exit_code == 0, result.output
    assert "SIMULATED" in result.output
    for name in re.findall(r"^- .*?`(\w+\.csv)`", text, re.MULTILINE):
        assert len(output(folder, name, study))


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "load.yml").write_text("mine")
    result = foresail(tmp_path, "init", ".")
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (1, ["load.yml"])


def test_every_documented_command_and_study_is_valid():
    from kedro.framework.cli.project import run as kedro_run

    checked = 0
    for page in PAGES:
        for program, *arguments in commands(page):
            if program == "foresail":
                command = main.get_command(click.Context(main), arguments[0])
                checked += bool(command.make_context(arguments[0], arguments[1:]))
            elif [program, *arguments[:1]] == ["kedro", "run"]:
                checked += bool(kedro_run.make_context("run", arguments[1:]))
        for block in blocks(page, "yaml"):
            for name, values in yaml.safe_load(block.replace("drift.Drift, span: 14", "naive")).items():
                if isinstance(values, dict) and "data" in values:
                    checked += bool(parse_study(name, values))
    assert checked > 25


def test_the_python_example_runs(tmp_path):
    shutil.copytree(CHECKOUT / "data" / "01_raw", tmp_path / "data" / "01_raw")
    names = {}
    with chdir(tmp_path):
        exec(blocks(CHECKOUT / "docs" / "python.md", "python")[0], names)
    assert names["tested"].leaderboard.set_index("model").loc["selected", "skill"] > 0


def test_the_reference_has_every_function():
    page = (CHECKOUT / "docs" / "reference" / "python.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"autofunction:: foresail\.(\w+)", page)) == sorted(FUNCTIONS)


def test_a_model_is_added_in_one_file(tmp_path, monkeypatch):
    page = CHECKOUT / "docs" / "how-to" / "own-model.md"
    (tmp_path / "drift.py").write_text(blocks(page, "python")[0])
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    models = {"drift": yaml.safe_load(blocks(page, "yaml")[0])["sales"]["models"]["drift"]}
    line = shop().assign(sales=lambda frame: 10.0 + frame.index)
    board = backtest_of(line, study_of({"target": "sales"}, models=models)).leaderboard.set_index("model")
    assert board.loc["drift", "mae"] == pytest.approx(0)


def test_every_setting_is_documented():
    def names(annotation):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            for name, field in annotation.model_fields.items():
                yield from (field.alias or name, *names(field.annotation))
        for argument in getattr(annotation, "__args__", ()):
            yield from names(argument)

    words = set(re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in PAGES)))
    classes = (Study, *(entry.settings for entry in CATALOGUE.values()))
    assert {name for each in classes for name in names(each)} - words == set()


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
