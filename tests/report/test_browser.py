import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browsing import open_page
from toys import shop

from foresail.monitoring.status import Status
from foresail.report.publication import build_outputs
from foresail.report.settings import ReportSettings
from foresail.report.what_if_page import what_if_outputs
from foresail.workflows.what_if import what_if

LEAD, CHOSEN = "#forecast .chart", "#chosen .chart"


def saved(findings, folder):
    outputs = build_outputs(findings)
    outputs.save(folder)
    (folder / "light.html").write_text(outputs.tracked["report.html"], encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def many(many_shops, tmp_path_factory):
    """A week after a forecast that was twice as high."""
    rows = many_shops.forecast
    previous = rows.assign(time=rows["time"] - pd.Timedelta(days=3), forecast=2 * rows["forecast"])
    findings = replace(many_shops, status=Status("1", previous, pd.DataFrame()))
    return saved(findings, tmp_path_factory.mktemp("many"))


@pytest.fixture(scope="module")
def korean(odd_names, tmp_path_factory):
    findings = replace(odd_names, settings=ReportSettings(language="ko"))
    folder = saved(findings, tmp_path_factory.mktemp("korean"))
    inputs = findings.forecast[["time"]].assign(**{"<i>{deal}</i>": 1}).drop_duplicates()
    result = what_if(findings.forecaster, findings.table, inputs)
    what_if_outputs(result, "toy", "1", findings.words).save(folder)
    return folder


@pytest.fixture(scope="module")
def page(browser, many):
    with open_page(browser, many / "report.html", width=1600) as opened:
        yield opened


def find(page, text, heading):
    page.fill("#finder input", text)
    page.press("#finder input", "Enter")
    return shown(page, heading)


def shown(page, heading):
    """The lines of the chosen series' chart, once it has this heading."""
    page.wait_for_function("text => document.querySelector('#chosen h3').textContent === text", arg=heading)
    traces = page.eval_on_selector(CHOSEN, "chart => chart.data")
    return {each["meta"]: pd.Series(each["y"], pd.to_datetime(each["x"]), float) for each in traces}


def span(page):
    return pd.to_datetime(page.eval_on_selector(LEAD, "chart => chart.layout.xaxis.range"), format="ISO8601")


def days(page):
    return np.ptp(span(page)) / pd.Timedelta(days=1)


def test_any_series_is_found_by_id_or_label_and_drawn_with_its_steps(page, many_shops):
    for text, name, heading in (
        ("S1", "s1", "s1"),
        ("강남", "s17", "서울 강남 (s17)"),
        ("s299", "s299", "s299"),
    ):
        lines, ahead = find(page, text, heading), many_shops.ahead(name).set_index("time")
        actual = many_shops.table.frame.query("series == @name")
        close = {"check_names": False, "check_index_type": False, "rtol": 0.002}
        pd.testing.assert_series_equal(lines["actual"], actual.set_index("time")["sales"][-31:-7], **close)
        for column in ("forecast", "lo80", "hi80", "lo95", "hi95"):
            pd.testing.assert_series_equal(lines[column], ahead[column], **close)
        pd.testing.assert_series_equal(lines["previous"], 2 * ahead["forecast"].shift(-3, "D"), **close)
    first = ahead.iloc[0]
    assert page.locator("#steps tbody tr").count() == 7
    assert page.locator("#steps td").all_text_contents()[:3] == [
        "Thu 2021-03-25",
        f"{first['forecast']:,.0f}",
        f"{first['lo80']:,.0f} to {first['hi80']:,.0f}",
    ]
    assert page.text_content(f"{CHOSEN} .ytitle") == "sales (kg)"
    assert f"WAPE was {many_shops.accuracy.by_series()['error']['s299']:.1f}%" in page.inner_text("#scores")
    total = find(page, "total", "Total of 300 series (total)")["forecast"]
    assert list(total) == pytest.approx(list(many_shops.aggregates.total["forecast"]), abs=0.5)
    page.fill("#finder input", "s2")
    assert page.inner_text("#finder [role=status]").startswith("87 more match")
    page.fill("#finder input", "s300")
    assert page.inner_text("#finder [role=status]") == "No series matches."


def test_a_level_of_a_hierarchy_is_found_in_mlflows_frame(browser, findings_of, tmp_path):
    shops = [shop(80, seed).assign(region=seed % 2, shop=f"s{seed}") for seed in range(4)]
    data = {"target": "sales", "series": ["region", "shop"], "labels": {"1": "North"}}
    findings = findings_of(pd.concat(shops), data, hierarchy=[["region"]], horizon=1)
    with open_page(browser, saved(findings, tmp_path) / "report.html", sandboxed=True) as page:
        lines = find(page, "region north", "region=North (region=1)")
    assert list(lines["forecast"]) == pytest.approx(list(findings.ahead("region=1")["forecast"]), abs=0.05)
    assert lines["hi80"].iloc[0] == lines["actual"].iloc[-1]


def test_after_back_the_name_and_the_chart_agree(browser, many, korean):
    with open_page(browser, many / "report.html") as page:
        before = find(page, "s8", "s8")["forecast"]
        page.click("#series td a:text-is('s3')")
        assert not shown(page, "s3")["forecast"].equals(before)
        page.page.go_back()
        assert shown(page, "s8")["forecast"].equals(before)
        page.goto("about:blank")
        page.page.go_back()
        assert shown(page, "s8")["forecast"].equals(before)
    with open_page(browser, korean / "what_if.html") as page:
        page.select_option("select", index=2)
        page.goto("about:blank")
        page.page.go_back()
        chosen = page.eval_on_selector("select", "menu => menu.selectedIndex")
        assert [each.is_visible() for each in page.locator("[data-group]").all()] == [
            at == chosen for at in range(4)
        ]


def test_printing_redraws_every_chart_within_a4(page):
    edges = """() => addEventListener("beforeprint", () => {
        const left = document.querySelector("main").getBoundingClientRect().left;
        const plots = [...document.querySelectorAll(".nsewdrag")];
        window.edges = plots.map((plot) => plot.getBoundingClientRect().right - left);
    })"""
    page.evaluate(edges)
    page.page.pdf(format="A4")
    millimetres = np.array(page.evaluate("edges")) * 25.4 / 96
    assert len(millimetres) > 5 and 160 < millimetres.max() < 210 - 2 * 12
    assert page.locator(f"{CHOSEN} .nsewdrag").bounding_box()["width"] > 1000


def test_a_chart_is_reached_read_and_zoomed_by_keyboard(page, many_shops):
    keys, whole = page.page.keyboard, days(page)
    page.focus(".jump")
    for key in ("Tab", "End"):
        keys.press(key)
    last = many_shops.aggregates.total.iloc[-1]
    page.locator(f"{LEAD} .hoverlayer .legend").wait_for()
    assert re.match(
        rf"2021-03-31: Forecast {int(last['forecast']):,}", page.text_content("#forecast .spoken")
    )
    keys.press("+")
    assert days(page) == pytest.approx(0.6 * whole) and span(page)[1] >= last["time"]
    keys.press("Shift+ArrowLeft")
    assert span(page)[1] < last["time"]
    keys.press("0")
    assert days(page) == pytest.approx(whole)


def test_a_chart_is_zoomed_and_moved_by_touch(browser, many):
    with open_page(browser, many / "report.html", width=390, touch=True) as page:
        page.locator(LEAD).scroll_into_view_if_needed()
        screen, box = page.page.context.new_cdp_session(page.page), page.locator(LEAD).bounding_box()

        def swipe(start, end):
            for kind, places in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
                points = [{"x": x, "y": box["y"] + 200, "id": at} for at, x in enumerate(places)]
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        whole = days(page)
        page.tap("#forecast [data-action=in]")
        assert days(page) == pytest.approx(0.6 * whole)
        swipe([190, 250], [130, 310])
        assert days(page) == pytest.approx(0.2 * whole)
        start = span(page)[0]
        swipe([300], [200])
        assert span(page)[0] > start and days(page) == pytest.approx(0.2 * whole)


def test_names_stay_text_on_a_korean_phone(browser, korean, odd_names):
    names = set(odd_names.forecast["series"])
    for name in ("report.html", "light.html", "what_if.html"):
        with open_page(browser, korean / name, width=360) as page:
            assert "시뮬레이션" in page.text_content(".banner")
            if name == "report.html":
                for series in names:
                    find(page, series, series)
                assert page.text_content(f"{CHOSEN} .ytitle") == "<b>sales</b>"
                assert re.fullmatch(
                    "[0-9년월일 ]+", "".join(page.locator(f"{LEAD} .xtick").all_text_contents())
                )
            else:
                assert set(page.locator("option").all_text_contents()) == names
                page.select_option("select", index=2)
                assert page.locator("[data-group]").nth(2).is_visible()
            assert "<i>{deal}</i>" in page.locator("svg text").all_text_contents()
            assert page.locator("main a[href=x], main i, main script:not([type])").count() == 0


def test_the_page_for_mlflow_is_light_and_has_every_chart(browser, one_shop, tmp_path):
    folder = saved(one_shop, tmp_path)
    assert (folder / "light.html").stat().st_size < 60_000
    with open_page(browser, folder / "light.html", sandboxed=True) as page:
        full = (folder / "report.html").read_text(encoding="utf-8")
        assert page.locator(".picture").count() == full.count('<div class="chart"')
        line = page.locator("#forecast path[color='#1f66b3']").get_attribute("d")
        rises = np.array(re.findall(r"-?\d+", line.partition("l0 0")[2]), float)[1::2]
        assert np.corrcoef(rises, np.diff(one_shop.forecast["forecast"]))[0, 1] > 0.999
