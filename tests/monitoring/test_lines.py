from toys import shop, study_of, table_of

from foresail.monitoring.lines import Line


def seen(frame, **data):
    study = study_of({"target": "sales"} | data, horizon=2)
    table = table_of(frame, study)
    return table, study.task(table.schema.spacing)


def test_a_stored_line_says_what_changed_in_korean():
    line = Line.model_validate_json(Line.of(*seen(shop(70))).model_dump_json())
    assert line.difference(*seen(shop(70))) is None
    for changed, words in (
        (seen(shop(70)[::7]), "데이터 간격 항목이 이전과 다릅니다(1일 간격 → 1주 간격)"),
        (
            seen(shop(70), simulated=True),
            "데이터 종류 항목이 이전과 다릅니다(실제 데이터 → 시뮬레이션 데이터)",
        ),
        (seen(shop(70), past=["visits"]), "과거 입력 항목이 이전과 다릅니다(없음 → ['visits'])"),
    ):
        assert line.difference(*changed).say("ko") == words
