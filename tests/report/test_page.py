import io
import re
import string
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import plotly.graph_objects as go
import pytest
from browsing import open_page
from toys import shop

import foresail
from foresail.data.spacing import Spacing
from foresail.errors import ForesailError
from foresail.forecaster.aggregates import aggregate
from foresail.forecaster.drivers import CALENDAR, Drivers
from foresail.monitoring.ledger import Issue, Stamp
from foresail.monitoring.status import Alert, Status
from foresail.report import headline, workbook
from foresail.report.figures import driver_bars, forecast_figure
from foresail.report.page import Page
from foresail.report.publication import build_outputs
from foresail.report.settings import ReportSettings
from foresail.report.text import Text, number, percent, strings
from foresail.report.wording import Wording
from foresail.search.tuning import Tuning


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
    assert "mean against the mean of the actuals" in text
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
    assert "Since the last forecast +25.0% Against the forecast from data up to Wed 2022-01-26" in text
    assert "over the 7 days that both cover" in text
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
    assert not re.search(
        r"\b(nan|inf|NaT|None)\b", words_of(outputs) + outputs.tracked["report.html"].partition("<main>")[2]
    )
    whole = outputs.files["aggregates.csv"].query("period == 'horizon' and statistic == 'total'")
    assert whole["forecast"].item() == pytest.approx(outputs.files["forecast.csv"]["forecast"].sum())


def test_of_many_series_the_page_shows_the_total_the_largest_and_the_worst(many_shops):
    outputs = build_outputs(many_shops)
    text = words_of(outputs)
    assert "Total of 300 series" in text
    assert re.search(r"The worst in the backtest [A-Za-z0-9%() ]*? range s3 ", text)
    assert len(set(re.findall(r"\bs\d+\b", text))) <= 20
    assert len(outputs.files["report.html"].encode()) < 6e6


@pytest.fixture(scope="module")
def searched(findings_of):
    search = {"method": "grid", "space": {"xgboost": {"max_depth": [2, 3]}}}
    models = {"xgboost": {"n_estimators": 5}}
    return findings_of(shop(100), {"target": "sales"}, "xgboost", models=models, search=search)


def test_a_search_is_shown_if_there_was_one_and_the_trees_inputs_either_way(searched):
    for findings in (searched, replace(searched, tuning=Tuning(models=searched.tuning.models))):
        text = words_of(build_outputs(findings))
        assert ("The search for settings" in text) == (findings is searched)
        assert text.count(Text()("search.features", model="xgboost")) == 1


def test_the_kind_of_importance_is_chosen_by_keyboard(browser, searched, tmp_path):
    build_outputs(searched).save(tmp_path)
    with open_page(browser, tmp_path / "report.html") as page:
        page.press("#search select", "ArrowDown")
        visible = page.eval_on_selector(
            "#search select + .chart", "chart => chart.data.map((each) => each.visible)"
        )
        assert visible == [False, True, False]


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


def test_a_sheet_that_is_too_long_keeps_the_largest_series_whole_and_says_so(many_shops, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 1000)
    monkeypatch.setattr(workbook, "EXTRACT_ROWS", 20)
    book = sheets_of(build_outputs(many_shops))
    assert sorted(row[0] for row in list(book["Forecast"].values)[1:]) == sorted(
        [*many_shops.sizes.index[:2]] * 7
    )
    assert book.active.title == "About"
    assert "only 14 of 2,100 rows, those of the largest series. forecast.csv has" in book.active["C2"].value
    assert "aggregates.csv has them all" in book.active["C3"].value


def test_the_peak_has_one_value(one_shop):
    outputs = build_outputs(one_shop)
    whole = outputs.files["aggregates.csv"].query("period == 'horizon' and statistic == 'peak'")
    peak, text, line = whole["forecast"].item(), words_of(outputs), Page(one_shop).lead_chart["data"][-1]
    assert (line["name"], line["y"]) == (f"Peak {number(peak)}", [peak, peak])
    assert f"Peak, next 14 days {number(peak)}" in text
    assert f"Peak, next 14 days: {number(peak)}" in outputs.summary
    assert re.search(rf"Whole forecast Total Mean Peak [^A-Z]* {number(peak)} [^A-Z]* By ", text)
    assert len(re.findall(r"\bPeak\b", text)) == 2


def test_a_gap_in_one_series_is_no_fall_of_the_total(many_shops):
    rows = many_shops.table.frame.dropna(subset="sales")
    sums = rows.groupby("time")["sales"].sum()
    for drawn in (many_shops.history(many_shops.total), many_shops.record(many_shops.accuracy.rows)):
        assert list(drawn.index[drawn["actual"].isna()]) == [pd.Timestamp("2021-03-22")]
        assert list(drawn.index[drawn["gaps"]].day) == [21, 22]
        assert drawn["actual"].dropna().to_dict() == pytest.approx(sums[drawn.dropna().index].to_dict())
    assert "is blank where they make up more than 1%" in words_of(build_outputs(many_shops))


def test_a_reissue_is_compared_with_the_issue_that_it_replaces(one_shop):
    origin, issued = one_shop.table.newest.to_pydatetime(), datetime(2022, 1, 27, 9, tzinfo=UTC)
    stamp = Stamp(line="a", version="2", fingerprint="f", origin=origin, issued=issued)
    higher = one_shop.forecast.assign(forecast=lambda rows: rows["forecast"] / 0.9)
    issues = [Issue(stamp, higher), Issue(stamp.model_copy(update={"version": "3"}), one_shop.forecast)]
    findings = replace(with_status(one_shop), issues=issues)
    card = headline.cards(findings)[2]
    assert (card.label, card.value) == ("Since the issue that this replaces", "-10.0%")
    assert "by model version 2\n+25.0% on the forecast from data up to" in card.note
    drawn = next(trace for trace in Page(findings).lead_chart["data"] if trace.get("meta") == "previous")
    assert list(drawn["y"]) == list(higher["forecast"])

    raised = one_shop.forecast.assign(final=lambda rows: 1.2 * rows["forecast"], reason="fair")
    issues = [Issue(stamp, one_shop.forecast), Issue(stamp, raised)]
    assert headline.cards(replace(one_shop, forecast=raised, issues=issues))[2].value == "+20.0%"


@pytest.mark.parametrize(("effect", "share"), [(0.01, 0.002), (1, 0.2), (-20, 1)])
def test_only_a_driver_that_matters_gets_a_long_bar(one_shop, effect, share):
    figure = driver_bars(Drivers(np.full(3, 100.0), 1, {CALENDAR: np.full(3, effect)}, 1), one_shop.words)
    assert abs(figure["data"][0]["x"].item()) / np.ptp(figure["layout"]["xaxis"]["range"]) == pytest.approx(
        share
    )


def test_the_drivers_of_the_largest_of_very_many_series_add_up(many_shops, monkeypatch):
    monkeypatch.setattr("foresail.report.findings._MOST_EXPLAINED", 3)
    drivers, rows = replace(many_shops).drivers, many_shops.forecast
    largest = rows[rows["series"].isin(many_shops.sizes.index[:3])].groupby("step")["forecast"].sum()
    assert drivers.start + sum(drivers.effects.values()) == pytest.approx(largest.to_numpy())


def test_a_korean_summary_has_no_english_sentence(one_shop):
    findings = replace(one_shop, settings=ReportSettings(language="ko"), tested=None)
    assert set(re.findall("[A-Za-z_]+", build_outputs(findings).summary)) == {"selected", "seasonal_naive"}


def test_a_notebook_finds_a_series_by_its_label_and_gives_its_unit(many_shops):
    history = shop(80).assign(shop="s17")
    layout = foresail.plot(many_shops.forecaster, history, "서울 강남", "ko").layout
    assert (layout.title.text, layout.yaxis.title.text) == ("서울 강남", "sales (kg)")
    assert layout.xaxis.tickformat == "%Y-%m-%d"


def test_the_figure_for_notebooks_is_valid_plotly(odd_names):
    figure = go.Figure(forecast_figure(odd_names.table, odd_names.forecast, odd_names.words, "=1+1"))
    assert figure.data[-1].y == pytest.approx(list(odd_names.forecast.query("series == '=1+1'")["forecast"]))
    assert figure.layout.title.text == "=1+1 (simulated data)"
    with pytest.raises(ForesailError, match="Did you mean 'new'"):
        forecast_figure(odd_names.table, odd_names.forecast, odd_names.words, "neww")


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
