"""Nothing here leaves the process: the transports are replaced."""

import email
import email.policy
import json
import logging
import re
from unittest import mock

import httpx
import pytest
import requests
from toys import foresail

from foresail.data.gate.result import Check, GateResult
from foresail.errors import ForesailError
from foresail.messages import Message
from foresail.monitoring.notifications import failure_alert, notify
from foresail.monitoring.settings import MonitorSettings
from foresail.monitoring.status import Alert

SECRET = "s3cr3t"
FLOW = f"workflows/abc/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={SECRET}"
SLACK = f"https://hooks.slack.com/services/T0/B0/{SECRET}"
DISCORD = f"https://discord.com/api/webhooks/123/{SECRET}"
TEAMS = f"https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/{FLOW}"
MAIL = f"mailtos://desk:{SECRET}@mail.example?to=ana@mail.example"
PLAIN = f"https://hooks.example/{SECRET}"


def card(body):
    return body["attachments"][0]["content"]["body"][-1]["text"]


CHATS = {
    SLACK: lambda body: body["attachments"][0]["text"],
    f"slack://T0/B0/{SECRET}": lambda body: body["attachments"][0]["text"],
    DISCORD: lambda body: body["content"],
    f"https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token={SECRET}": lambda body: body["text"],
    TEAMS: card,
    f"https://prod-1.westus.logic.azure.com:443/{FLOW}": card,
}


def stuck(column):
    return Alert(kind="drift", message=Message("alerts.stuck", column=column, value=1.0, steps=20))


@pytest.fixture(autouse=True)
def wire(monkeypatch):
    """`wire.posts` has the address and JSON of each request, which is answered with `wire.status`."""
    wire = mock.Mock(posts=[], status=200)

    def send(session, request, **options):
        wire.posts.append((request.url, json.loads(request.body)))
        response = requests.Response()
        response.status_code, response._content = wire.status, b"ok"
        return response

    def handle(transport, request):
        wire.posts.append((str(request.url), json.loads(request.content)))
        return httpx.Response(wire.status)

    monkeypatch.setattr("requests.Session.send", send)
    monkeypatch.setattr("httpx.HTTPTransport.handle_request", handle)
    wire.smtp.return_value.sendmail.return_value = {}
    monkeypatch.setattr("smtplib.SMTP", wire.smtp)
    monkeypatch.delenv("FORESAIL_WEBHOOK", raising=False)
    return wire


@pytest.mark.parametrize("address", CHATS)
def test_a_chat_gets_its_own_kind_of_message_in_the_studys_language(wire, address):
    assert notify([address], "매출", [stuck("기온")], "ko") == []
    ((url, body),) = wire.posts
    assert SECRET in url and "매출: '기온' 입력이 20개 스텝" in CHATS[address](body)


@pytest.mark.parametrize("address", CHATS)
def test_a_columns_name_becomes_no_mention_or_link(wire, address):
    name = "<!channel> <@1> <users/all> <at>Ana</at> @everyone [pay](https://evil.example) www.evil.example"
    notify([address], "sales", [stuck(name)], "en")
    text = CHATS[address](wire.posts[0][1]).replace("\\", "")
    assert not re.search(r"<\S|@\w|://|\]\(|evil\.example", text)
    assert text.count("evil") == 2 and "everyone" in text


def test_an_email_has_a_subject_and_no_markup_of_the_users(wire):
    assert notify([MAIL], "매출", [stuck("<a href=x>기온</a>")], "ko") == []
    _, recipients, raw = wire.smtp.return_value.sendmail.call_args.args
    message = email.message_from_string(raw, policy=email.policy.default)
    assert (recipients, message["Subject"]) == (["ana@mail.example"], "Foresail 경고: 매출")
    assert "기온" in (body := message.get_body().get_content()) and "<a " not in body


@pytest.mark.parametrize("address", [PLAIN, f"{DISCORD}/slack", f"{TEAMS}#json", "https://ntfy.sh/topic"])
def test_a_plain_webhook_keeps_its_json(wire, address):
    alert = stuck("a<b")
    notify([address], "sales", [alert], "en")
    assert wire.posts[0][1] == {
        "text": f"sales: {alert.message}".replace("<", "&lt;"),
        "study": "sales",
        "alerts": [{"kind": "drift", "message": str(alert.message)}],
    }


def test_many_long_alerts_stay_within_discords_limit(wire, monkeypatch):
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *arguments, **options: None)
    notify([DISCORD], "sales", [stuck("x" * 200)] * 25, "en")
    texts = [body["content"] for _, body in wire.posts]
    assert max(map(len, texts)) <= 2000 and "And 15 more" in texts[-1]


def test_a_failed_address_is_numbered_but_not_shown_and_stops_no_other(wire, caplog):
    wire.status = 404
    with caplog.at_level(logging.DEBUG):
        failures = notify([SLACK, f"slak://{SECRET}/{SECRET}", PLAIN, MAIL], "sales", [stuck("x")], "en")
    assert [re.search(r"address (\d)", each)[1] for each in failures] == ["1", "2", "3"]
    assert wire.smtp.return_value.sendmail.called and SECRET not in f"{failures} {caplog.text}"


def test_a_stop_at_the_gate_is_told_in_korean():
    checks = GateResult(checks=(Check(name="x", passed=False, message=Message("alerts.rewound")),))
    with pytest.raises(ForesailError) as stop:
        checks.raise_if_failed()
    assert not re.search("[a-z]", failure_alert("매출", stop.value.message, checks).message.say("ko"))
    assert failure_alert("sales", "No file.", checks).message == "sales failed. No file."


def test_addresses_come_from_the_study_the_credentials_or_else_the_environment(monkeypatch):
    monkeypatch.setenv("FORESAIL_WEBHOOK", f"{PLAIN} {MAIL}")
    both = MonitorSettings.parse({"webhook": SLACK, "credentials": "desk"})
    assert both.addresses({"desk": {"webhook": [TEAMS, MAIL]}}) == [SLACK, TEAMS, MAIL]
    assert MonitorSettings().addresses({}) == [PLAIN, MAIL]
    for credentials in ({}, {"desk": {"webhook": SECRET}}):
        with pytest.raises(ForesailError, match="desk") as refusal:
            both.addresses(credentials)
        assert SECRET not in refusal.value.message


def test_a_test_alert_tries_each_address(tmp_path, wire):
    (tmp_path / "conf" / "local").mkdir(parents=True)
    (tmp_path / "conf" / "local" / "credentials.yml").write_text(f"desk: {{webhook: '{DISCORD}'}}")
    (tmp_path / "s.yml").write_text("s: {data: {path: a.csv}, monitor: {credentials: desk}}")
    assert foresail(tmp_path, "test-alert", "s.yml").exit_code == 0
    assert "This is a test" in wire.posts[0][1]["content"]
    (tmp_path / "lost.yml").write_text("lost: {data: {path: a.csv}, monitor: {credentials: gone}}")
    result = foresail(tmp_path, "test-alert", "lost.yml", "s.yml")
    assert result.exit_code == 1 and "s: sent to 1 of 1" in result.output and "write gone:" in result.output
    wire.status = 404
    assert foresail(tmp_path, "test-alert", "s.yml").exit_code == 1
