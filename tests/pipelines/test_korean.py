"""A Korean study's second week, with notes, alerts and a decision, in everything that its reader gets."""

import html
import json
import re

import openpyxl
import pandas as pd
import pytest
from toys import foresail, shop, with_future, write_study

PATCHY = """
import numpy as np
from foresail.models.base import Model

class Patchy(Model):
    def predict(self, view):
        return np.where(view.age % 2, view.seasonal_naive(7), np.nan)
"""
STUDY = {
    "data": {"target": "sales", "past": ["visits"], "known": ["promotion"]},
    "models": {"linear": {}, "own": {"kind": "patchy.Patchy"}},
    "report": {"language": "ko"},
}
ENGLISH = re.compile(r"\b[A-Za-z]+ [a-z]{2,}\b(?![._])")
EVERYWHERE = (
    "'own' 모델이 기준 시점",  # a note of the backtest, stored with the model
    "결측값으로 처리했습니다",  # a check, stored with the table
    "백테스트의 오차",  # an alert on the ledger
)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The folder, and what `retrain` printed."""
    folder, sales = tmp_path_factory.mktemp("korean"), shop(414)
    (folder / "patchy.py").write_text(PATCHY)
    sales.loc[400:, "sales"] *= 0.8
    sales.loc[402, "sales"] *= 1000
    sales.loc[50, "visits"] = None
    for command, day in (("run", 400), ("retrain", 407)):
        rows = with_future(sales[: day + 7], 7, "sales", "visits")
        result = foresail(folder, command, write_study(folder, pd.concat([rows[:1], rows]), **STUDY))
    assert result.exit_code == 3, result.output
    return folder, result.stdout


def test_the_page_is_wholly_korean(week):
    page = (week[0] / "data/08_reporting/toy/report.html").read_text(encoding="utf-8")
    text = html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]*>", "\n", page, flags=re.DOTALL))
    assert ENGLISH.findall(text) == []
    for words in (
        *EVERYWHERE,
        "toy.csv 405번째 줄",
        "중복된 1개 행",
        "직전 값으로 채웠습니다",
        "챔피언(버전 1)",
    ):
        assert words in text


def test_the_workbook_is_wholly_korean(week):
    book = openpyxl.load_workbook(week[0] / "data/08_reporting/toy/forecast.xlsx")
    cells = {str(cell) for sheet in book for row in sheet.values for cell in row}
    text = "\n".join(cells)
    assert ENGLISH.findall(text) == []
    assert all(words in text for words in EVERYWHERE)


def test_the_summary_is_wholly_korean(week):
    assert ENGLISH.findall(week[1]) == []
    assert all(words in week[1] for words in (*EVERYWHERE, "챔피언(버전 1)"))


def test_the_stored_decision_stays_english_with_its_facts(week):
    decision = json.loads((week[0] / "data/06_models/toy/decision.json").read_bytes())
    assert decision["message"].startswith("The new model")
    assert decision["facts"]["figures"]["facts"]["champion"] == f"{decision['comparison']['champion']:.4g}"
