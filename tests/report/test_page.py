import io
import re
import string
from dataclasses import replace
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import plotly.graph_objects as go
import pytest
from browsing import chromium, open_page
from toys import shop

from foresail.data.spacing import Spacing
from foresail.errors import ForesailError
from foresail.forecaster.aggregates import aggregate
from foresail.monitoring.status import Alert, Status
from foresail.report import headline, workbook
from foresail.report.figures import forecast_figure
from foresail.report.publication import build_outputs
from foresail.report.settings import ReportSettings
from foresail.report.text import Text, number, percent, strings
from foresail.report.what_if_page import what_if_outputs
from foresail.report.wording import Wording
from foresail.search.tuning import Tuning
from foresail.workflows.what_if import what_if


def words_of(outputs):
    """The page's text, without its scripts."""
    main = outputs.files["report.html"].partition("<main>")[2].partition("</main>")[0]
    return " ".join(re.sub(r"<script.*?</script>|<[^>]*>", " ", main, flags=re.DOTALL).split())


def sheets_of(outputs):
    return openpyxl.load_workbook(io.BytesIO(outputs.files["forecast.xlsx"]))


def with_status(findings):
    """As if a forecast a fifth lower had been issued before, and the backtest's had all been issued."""
    previous = findings.forecast.query("step <= 7").assign(forecast=lambda rows: rows["forecast"] / 1.25)
    scored = findings.backtest.forecasts.query("model == 'selected'").assign(version="2")
    alerts = (Alert(kind="error", message="Errors have <doubled>."),)
    return replace(findings, status=Status("3", previous, scored, alerts, "Kept version 3."), tested=None)


def test_the_page_gives_the_numbers_of_the_files(one_shop):
    outputs = build_outputs(one_shop)
    text, score = words_of(outputs), one_shop.backtest.leaderboard.set_index("model").loc["selected"]
    assert f"Mean, next 14 days {number(one_shop.forecast['forecast'].mean())} 80% range" in text
    assert f"Backtest error (WAPE) {percent(score['wape'])}" in text
    assert f"{percent(score['skill'])} less error than repeating the value 7 days earlier" in text
    assert "includes 3 days of actuals" in text
    assert "partial: 3 days" in text
    assert "simulated" not in text.lower()
    assert {"backtest.csv", "leaderboard.csv", "aggregates.csv"} < set(outputs.files)


def test_errors_by_day_are_those_of_the_backtest(one_shop):
    rows = one_shop.backtest.forecasts
    saturdays = rows[
        (rows["time"].dt.day_of_week == 5) & ~rows["time"].isin(pd.to_datetime(["2021-12-25", "2022-01-01"]))
    ]
    by_day = one_shop.accuracy.by_day()
    for column, model in (("error", "selected"), ("naive_error", one_shop.backtest.ensemble.reference)):
        own = saturdays[saturdays["model"] == model]
        wape = 100 * (own["forecast"] - own["actual"]).abs().sum() / own["actual"].sum()
        assert by_day.loc[5, column] == pytest.approx(wape)
    assert 7 in by_day.index


def test_a_later_run_says_what_changed_and_leaves_the_backtest_files(one_shop):
    outputs = build_outputs(with_status(one_shop))
    text = words_of(outputs)
    assert "Since the last forecast +25.0% Over the 7 days that both cover" in text
    assert (
        text.index("Errors have &lt;doubled&gt;.") < text.index("Kept version 3.") < text.index("Mean, next")
    )
    assert "Issued forecasts: WAPE" in text
    assert outputs.summary.endswith("ALERT: Errors have <doubled>.\nKept version 3.")
    assert set(outputs.files) == {"forecast.csv", "aggregates.csv", "forecast.xlsx", "report.html"}


def test_a_short_export_still_gets_ranges(one_shop):
    table = replace(one_shop.table, frame=one_shop.table.frame.tail(60).reset_index(drop=True))
    outputs = build_outputs(replace(one_shop, table=table, forecast=one_shop.forecaster.forecast(table)))
    assert outputs.files["aggregates.csv"][["lo95", "hi95"]].notna().all(axis=None)


def test_series_that_were_never_tested_get_figures_with_ranges(odd_names):
    table = replace(
        odd_names.table, frame=odd_names.table.frame.assign(series=lambda rows: rows["series"] + "2")
    )
    issued = odd_names.forecaster.issue(table)
    outputs = build_outputs(
        replace(odd_names, table=table, forecast=issued.frame, aggregates=aggregate(issued))
    )
    figures = outputs.files["aggregates.csv"].query("period == 'horizon'")
    assert figures["forecast"].notna().all()
    assert (figures["lo80"] < figures["hi80"]).all()
    assert "forecast by a baseline: 4 series" in words_of(outputs)


def test_a_random_walk_is_said_to_show_no_skill(findings_of):
    walk = 1000 * np.exp(0.01 * np.random.default_rng(0).normal(size=600).cumsum())
    frame = pd.DataFrame({"date": pd.bdate_range("2020", periods=600), "price": walk})
    text = words_of(build_outputs(findings_of(frame, horizon=5)))
    assert "Against naive No skill shown" in text
    assert "does not show that this forecast beats repeating the last value" in text
    assert "Total" not in text


@pytest.mark.parametrize(
    ("clear", "sentence"),
    [
        ([1, 2, 3], "Steps 1 to 3: better than naive. Steps 4 to 14: no skill shown."),
        ([1, 3, 5], "Clearly better at 3. No skill shown beyond 5 days."),
        ([], "At every step: no skill shown."),
    ],
)
def test_skill_is_told_by_step(one_shop, clear, sentence):
    by_step = one_shop.backtest.by_step.assign(skill=5.0)
    by_step["p_value"] = np.where(by_step["step"].isin(clear), 0.01, 0.4)
    findings = replace(one_shop, backtest=replace(one_shop.backtest, by_step=by_step))
    assert headline.skill_by_step(findings).endswith(sentence)


@pytest.mark.parametrize(
    ("frequency", "horizon", "values"),
    [
        ("MS", 12, lambda noise: 50 + noise),
        ("YS", 2, lambda noise: 50 + noise),
        ("W", 1, lambda noise: noise),
        ("D", 7, lambda noise: 0 * noise),
        ("D", 7, lambda noise: 1.0 * (noise > 1)),
        ("15min", 4, lambda noise: 1e-9 * (noise - 9)),
    ],
)
def test_any_spacing_and_sign_gives_a_page_without_blanks(findings_of, frequency, horizon, values):
    times = pd.date_range(end="2020-01-01", periods=130, freq=frequency)
    frame = pd.DataFrame({"time": times, "y": values(np.random.default_rng(0).normal(size=130))})
    outputs = build_outputs(findings_of(frame, horizon=horizon))
    assert not re.search(r"\b(nan|inf|NaT|None)\b", words_of(outputs))
    whole = outputs.files["aggregates.csv"].query("period == 'horizon' and statistic == 'total'")
    assert whole["forecast"].item() == pytest.approx(outputs.files["forecast.csv"]["forecast"].sum())


def test_of_many_series_the_page_shows_the_total_the_largest_and_the_worst(findings_of):
    shops = [shop(80, seed, 10 + seed).assign(shop=f"s{seed}") for seed in range(200)]
    shops[3]["sales"] *= np.random.default_rng(0).uniform(0.1, 2, 80)
    outputs = build_outputs(findings_of(pd.concat(shops), {"target": "sales", "series": "shop"}))
    text = words_of(outputs)
    assert "Total of 200 series" in text
    assert re.search(r"The worst in the backtest [A-Za-z0-9% ]*? range s3 ", text)
    assert len(set(re.findall(r"\bs\d+\b", text))) <= 20
    assert len(outputs.files["report.html"].encode()) < 6e6


def test_a_search_is_shown_if_there_was_one_and_the_trees_inputs_either_way(findings_of):
    search = {"method": "grid", "space": {"xgboost": {"max_depth": [2, 3]}}}
    models = {"xgboost": {"n_estimators": 5}}
    searched = findings_of(shop(100), {"target": "sales"}, "xgboost", models=models, search=search)
    for findings in (searched, replace(searched, tuning=Tuning(models=searched.tuning.models))):
        text = words_of(build_outputs(findings))
        assert ("The search for settings" in text) == (findings is searched)
        assert text.count(Text()("search.features", model="xgboost")) == 1


def test_a_series_too_short_to_learn_from_is_named(odd_names):
    assert "forecast by a baseline: 1 series (new)" in words_of(build_outputs(odd_names))


def test_the_workbook_has_real_dates_and_no_formula(odd_names):
    book = sheets_of(build_outputs(odd_names))
    header, *rows = book["Forecast"].values
    read = pd.DataFrame(rows, columns=header)
    assert isinstance(rows[0][header.index("time")], datetime)
    pd.testing.assert_frame_equal(read.drop(columns="data"), odd_names.forecast, check_dtype=False)
    assert book.sheetnames == ["Forecast", "Total", "Periods", "Leaderboard", "Period scores", "About"]
    for sheet in book:
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
        assert sheet.cell(2, sheet.max_column).value == "simulated"


def test_a_sheet_that_is_cut_says_so(one_shop, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 10)
    book = sheets_of(build_outputs(one_shop))
    assert book["Forecast"].max_row == 11
    assert any("first 10 of 14 rows" in str(row) for row in book["About"].values)


def test_the_figure_for_notebooks_is_valid_plotly(odd_names):
    figure = go.Figure(forecast_figure(odd_names.table, odd_names.forecast, "=1+1"))
    assert figure.data[-1].y == pytest.approx(list(odd_names.forecast.query("series == '=1+1'")["forecast"]))
    assert figure.layout.title.text == "=1+1 (simulated data)"
    with pytest.raises(ForesailError, match="Did you mean 'new'"):
        forecast_figure(odd_names.table, odd_names.forecast, "neww")


def test_every_string_has_both_languages_with_the_same_fields():
    for key, spellings in strings().items():
        english, korean = (
            {field for _, field, *_ in string.Formatter().parse(spellings[language]) if field}
            for language in ("en", "ko")
        )
        assert english == korean, key


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234567.8, "1,234,568"), (12.3456, "12.35"), (-0.0, "0"), (0.00012, "0.0001200"), (np.nan, "–")],
)
def test_numbers_keep_four_figures(value, text):
    assert number(value) == text


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def test_the_first_screen_answers_in_a_browser_and_in_mlflows_frame(browser, one_shop, tmp_path):
    build_outputs(with_status(one_shop)).save(tmp_path)
    with open_page(browser, tmp_path / "report.html") as page:
        chart = page.locator("#forecast .chart").bounding_box()
        assert chart["y"] + chart["height"] < 800
        assert {"Actual", "Forecast", "Last forecast", "Holiday"} < set(
            page.locator(".legendtext").all_text_contents()
        )
        assert "promotion" in page.locator("#drivers .ytick").all_text_contents()
    with open_page(browser, tmp_path / "report.html", sandboxed=True) as page:
        assert page.locator("#forecast .ytitle").text_content() == "sales"


def test_names_stay_text_on_a_korean_phone(browser, odd_names, tmp_path):
    build_outputs(replace(odd_names, settings=ReportSettings(language="ko"))).save(tmp_path)
    inputs = odd_names.forecast[["time"]].assign(**{"<i>{deal}</i>": 1}).drop_duplicates()
    what_if_outputs(what_if(odd_names.forecaster, odd_names.table, inputs), "toy", "ko").save(tmp_path)
    for name in ("report.html", "what_if.html"):
        with open_page(browser, tmp_path / name, width=360) as page:
            assert "시뮬레이션" in page.locator(".banner").text_content()
            assert set(page.locator("option").all_text_contents()) == set(odd_names.forecast["series"])
            page.select_option("select", index=2)
            shown = page.locator("[data-group]:visible .ytitle")
            assert shown.text_content() == "<b>sales</b>"
            assert page.locator("[data-group]").nth(2).is_visible()
            assert "<i>{deal}</i>" in page.locator("svg text").all_text_contents()
            assert page.locator("main a, main i, main script").count() == 0


def test_a_new_series_does_not_pass_for_growth_of_the_total(findings_of):
    steady = shop(200).assign(sales=100.0)[["date", "sales"]]
    frame = pd.concat([steady.assign(shop="old"), steady.tail(2).assign(shop="new")])
    cards = {card.label: card.value for card in headline.cards(findings_of(frame, {"series": "shop"}))}
    assert cards["Against the last 7 days"] == percent(0, signed=True)


@pytest.mark.parametrize(("months", "span"), [(1, "4 months"), (3, "4 quarters"), (12, "4 years")])
def test_a_span_is_told_in_the_unit_of_which_means_are_taken(months, span):
    assert Wording(Text("en"), Spacing(unit="month", count=months)).span(4) == span


def test_a_total_that_is_in_the_data_is_not_added_to_its_parts(findings_of):
    north, south = (shop(200, seed)[["date", "sales"]] for seed in range(2))
    regions = {"north": north, "south": south, "nation": north.assign(sales=north["sales"] + south["sales"])}
    frame = pd.concat(rows.assign(region=name) for name, rows in regions.items())
    findings = findings_of(frame, {"series": "region"})
    assert findings.focus == "nation"
    assert "Total of" not in words_of(build_outputs(findings))
