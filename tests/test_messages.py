"""Messages and their strings."""

import ast
import json
import pickle
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pytest

import foresail
from foresail.data.gate.result import Check, GateResult
from foresail.data.spacing import Spacing
from foresail.messages import Message, read_strings
from foresail.monitoring.status import Alert
from foresail.report.text import Text

ENTRIES = read_strings()
KEY = re.compile(rf"({'|'.join({key.partition('.')[0] for key in ENTRIES})})\.[a-z_]+")


def fields(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name}


@pytest.fixture(scope="module")
def code():
    """Every node of the modules that make messages."""
    sources = (path.read_text(encoding="utf-8") for path in Path(foresail.__file__).parent.rglob("*.py"))
    return [node for text in sources if "Message(" in text for node in ast.walk(ast.parse(text))]


def test_every_entry_has_both_languages_with_the_same_fields():
    for key, spellings in ENTRIES.items():
        assert spellings.keys() == {"en", "ko"}, key
        assert fields(spellings["en"]) == fields(spellings["ko"]), key


def test_no_particle_depends_on_a_number_or_a_name():
    for key, spellings in ENTRIES.items():
        found = re.findall(r"\{(\w+)(?::[^}%]*)?\}'?(?:은|는|이|가|을|를|와|과|으로|로) ", spellings["ko"])
        assert set(found) <= ({"subject", "loss"} if key.startswith("promotion.") else set()), key
    assert all(ENTRIES[f"promotion.{key}"]["ko"].endswith("모델") for key in ("new_model", "changed_model"))
    assert all(ENTRIES[key]["ko"].endswith("오차") for key in ENTRIES if re.match("promotion.*error$", key))


def test_every_key_in_the_code_exists_and_every_entry_is_used(code):
    texts = {node.value for node in code if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    assert set(filter(KEY.fullmatch, texts)) == ENTRIES.keys()


def test_a_message_is_given_the_facts_that_its_entry_names(code):
    calls = [
        node for node in code if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message"
    ]
    plain = [each for each in calls if isinstance(each.args[0], ast.Constant)]
    assert len(plain) > 100
    for call in plain:
        key, given = call.args[0].value, {each.arg for each in call.keywords}
        named = {name for name, _ in fields(ENTRIES[key]["en"])}
        assert given - {None} <= named if None in given else given == named, key


def nested():
    advice = Message("gate.if_meant", date=np.datetime64("2024-03-04"))
    then, now = Spacing(unit="minute", count=120, session=(540, 660)), Spacing(unit="day")
    return Message("gate.other_spacing", then=then.describe(), now=now.describe(), advice=advice)


def test_clauses_are_said_in_the_language_of_their_sentence():
    assert str(nested()) == (
        "The rows were every 2 hours in opening hours, and now they are daily. Check the dates. "
        "If that is meant, add 2024-03-04 to data.gate.accept_shifts."
    )
    assert Text("ko").say(nested()) == (
        "이전에는 운영 시간 내 2시간 간격이던 데이터가 지금은 1일 간격입니다. 날짜를 확인하세요. "
        "의도한 변경이라면 data.gate.accept_shifts에 2024-03-04 날짜를 추가하세요."
    )


@pytest.mark.parametrize(
    "message",
    [
        nested(),
        Message("alerts.stuck", column="{a} <b>", value=np.float32("inf"), steps=np.int64(14)),
        Message("promotion.changed_model", groups=["seed", Message("promotion.release")]),
    ],
)
def test_facts_survive_json_and_workers(message):
    stored = GateResult(checks=(Check(name="any", passed=False, message=message),)).model_dump_json()
    assert json.loads(stored, parse_constant=pytest.fail)["checks"][0]["message"] == str(message)
    for copy in (
        GateResult.model_validate_json(stored).checks[0].message,
        pickle.loads(pickle.dumps(message)),
    ):
        assert {copy} == {message} and (copy.key, copy.facts) == (message.key, message.facts)
        assert copy.say("ko") == message.say("ko") != message


def test_json_has_the_facts_beside_the_english():
    assert Alert(
        kind="skill", message=Message("alerts.skill", excess=12.25, baseline="naive")
    ).model_dump() == {
        "kind": "skill",
        "message": "In its backtest this model had 12% more error than naive.",
        "key": "alerts.skill",
        "facts": {"excess": 12.25, "baseline": "naive"},
    }


@pytest.mark.parametrize("more", [{}, {"key": "alerts.of_another_release", "facts": {"count": 1}}])
def test_free_text_and_unknown_keys_stay_english(more):
    stored = {"kind": "failed", "message": "No {file}."} | more
    alert = Alert.model_validate(stored)
    assert (Text("ko").say(alert.message), alert.model_dump()) == ("No {file}.", stored)
