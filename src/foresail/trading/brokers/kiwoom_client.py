"""Calls to Kiwoom's REST service: tokens, pacing, paging, and the errors that hide inside HTTP 200."""

import datetime as dt
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import httpx
from pydantic import SecretStr

from foresail.errors import ForesailError
from foresail.options import Options
from foresail.trading.brokers.base import RefusedError, UnansweredError
from foresail.trading.settings import KIWOOM_MOCK, require_mock

Fields = Mapping[str, Any]

_ATTEMPTS = 4
_MOST_PAGES = 100
_TOKEN_MARGIN = dt.timedelta(minutes=5)
_INVALID_TOKEN = "8005"
_RATE_LIMITS = {"1700", "1701", "1702"}
_TRY_AGAIN = "RC9002"
_ADVICE = {
    _TRY_AGAIN: "The mock service is busy: run the step again in a few minutes.",
    "1902": "Check paper.code.",
    "RC4058": "The mock market is closed: run the step on a trading day between 09:00 and 15:20 Korean time.",
    **dict.fromkeys(("8001", "8002"), "Check the appkey and secretkey in the credentials."),
    **dict.fromkeys(("8030", "8031"), "Use the key pair issued for the mock account, not the live one."),
}


def korean_time() -> dt.datetime:
    return dt.datetime.now(ZoneInfo("Asia/Seoul")).replace(tzinfo=None)


class Keys(Options):
    appkey: SecretStr
    secretkey: SecretStr

    @classmethod
    def among(cls, credentials: Mapping[str, Any], name: str) -> "Keys":
        try:
            return cls.model_validate(credentials.get(name))
        except ValueError:  # pydantic's own message would quote the keys
            raise ForesailError(
                "The kiwoom broker needs the mock account's keys in conf/local/credentials.yml, as\n"
                f"{name}:\n  appkey: '...'\n  secretkey: '...'"
            ) from None


class Api(NamedTuple):
    id: str
    path: str
    repeatable: bool = True
    """Whether it may be sent again when no answer came."""


class _Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    fields: Fields

    @property
    def succeeded(self) -> bool:
        return self.status == 200 and str(self.fields.get("return_code")).strip() == "0"

    @property
    def codes(self) -> set[str]:
        """The return code is often a general one, with the telling one inside the message."""
        inside = re.findall(r"(?<=\[)\d{4}(?=[:\]])|RC\d{4}", str(self.fields.get("return_msg")))
        return {str(self.fields.get("return_code")), *inside}


class KiwoomClient:
    """`url` is the mock host or a local stand-in. Calls of one kind are kept `spacing` seconds apart."""

    def __init__(self, url: str, keys: Keys, spacing: float = 1.2, timeout: float = 10.0) -> None:
        self.url, self.keys, self.spacing, self.timeout = require_mock(url), keys, spacing, timeout
        self._token, self._expiry = "", dt.datetime.min
        self._called: dict[str, float] = {}

    def call(self, api: Api, **body: str) -> Fields:
        return self._request(api, body, {}).fields

    def rows(self, api: Api, listed: str, **body: str) -> Iterator[Fields]:
        """The entries of the list `listed`. A page is fetched only when its rows are wanted."""
        paging: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            reply = self._request(api, body, paging)
            yield from reply.fields.get(listed) or ()
            if reply.headers.get("cont-yn") != "Y":
                return
            paging = {"cont-yn": "Y", "next-key": reply.headers.get("next-key", "")}
        raise ForesailError(f"Kiwoom's answer to {api.id} has no end after {_MOST_PAGES} pages.")

    def _request(self, api: Api, body: Mapping[str, str], paging: Mapping[str, str]) -> _Reply:
        renewed = False
        for attempt in range(1, _ATTEMPTS + 1):
            headers = {"authorization": f"Bearer {self._valid_token()}", "api-id": api.id, **paging}
            time.sleep(max(self._called.get(api.id, -1e9) + attempt * self.spacing - time.monotonic(), 0))
            try:
                reply = self._post(api.path, body, headers)
            except UnansweredError:
                if api.repeatable and attempt < _ATTEMPTS:
                    continue
                raise
            finally:
                self._called[api.id] = time.monotonic()
            if reply.succeeded:
                return reply
            if (reply.status == 401 or _INVALID_TOKEN in reply.codes) and not renewed:
                self._token, renewed = "", True
            elif _TRY_AGAIN in reply.codes:
                if not api.repeatable:  # it does not say that the order was turned down
                    raise UnansweredError(
                        f"Kiwoom answered {api.id} with {_TRY_AGAIN}, which means try again."
                    )
            elif reply.status != 429 and not reply.codes & _RATE_LIMITS:
                break
        raise self._refusal(api.id, reply)

    def _valid_token(self) -> str:
        if not self._token or korean_time() + _TOKEN_MARGIN > self._expiry:
            keys = {name: key.get_secret_value() for name, key in self.keys}
            try:
                reply = self._post("/oauth2/token", {"grant_type": "client_credentials", **keys}, {})
            except UnansweredError as error:  # the call that wanted the token has not been sent
                raise RefusedError(error.message) from None
            try:
                self._expiry = dt.datetime.strptime(reply.fields["expires_dt"], "%Y%m%d%H%M%S")
                self._token = reply.fields["token"]
            except (KeyError, TypeError, ValueError):
                raise self._refusal("the keys", reply) from None
        return self._token

    def _post(self, path: str, body: Mapping[str, str], headers: Mapping[str, str]) -> _Reply:
        headers = {"Content-Type": "application/json;charset=UTF-8", **headers}
        remote = self.url == KIWOOM_MOCK  # a local stand-in needs neither a proxy nor certificates
        try:
            response = httpx.post(
                self.url + path,
                json=body,
                headers=headers,
                timeout=self.timeout,
                trust_env=remote,
                verify=remote,
            )
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise RefusedError(f"Cannot connect to {self.url}. Check the network and try again.") from None
        except httpx.HTTPError as error:
            raise UnansweredError(f"No answer from {self.url} ({type(error).__name__}).") from None
        try:
            fields = dict(response.json())
        except (TypeError, ValueError):
            fields = {}
        explained = "return_code" in fields or "token" in fields or response.is_client_error
        if response.is_server_error or not explained:
            raise UnansweredError(f"No readable answer from {self.url} (HTTP {response.status_code}).")
        return _Reply(response.status_code, response.headers, fields)

    def _refusal(self, what: str, reply: _Reply) -> RefusedError:
        said = str(reply.fields.get("return_msg") or f"HTTP {reply.status}")
        for secret in filter(None, (self._token, *(key.get_secret_value() for _, key in self.keys))):
            said = said.replace(secret, "***")
        advice = [text for code, text in _ADVICE.items() if code in reply.codes]
        return RefusedError(" ".join([f"Kiwoom refused {what}: {' '.join(said.split())[:300]}", *advice[:1]]))
