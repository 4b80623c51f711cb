import httpx
import pytest
from kiwoom_server import APPKEY, CODE, SECRETKEY, Kiwoom, serving
from markets import frame_of, settings_of, table_of

from foresail.trading.brokers import kiwoom_client
from foresail.trading.brokers.kiwoom import KiwoomBroker
from foresail.trading.brokers.kiwoom_client import Keys, KiwoomClient
from foresail.trading.brokers.local import LocalBroker
from foresail.trading.simulated import simulate

FIRST_DAY, CAPITAL = 280, 10_000_000


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No test may reach Kiwoom, even by a mistake of its own."""
    send = httpx.HTTPTransport.handle_request

    def guarded(transport, request):
        assert request.url.host == "127.0.0.1"
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", guarded)


@pytest.fixture(scope="session")
def frame():
    """Simulated bars. Tests that change them take a copy."""
    return frame_of(simulate("volume", 300, seed=1).bars)


@pytest.fixture
def kiwoom(frame, monkeypatch):
    with serving(Kiwoom(frame, FIRST_DAY + 1, CAPITAL)) as server:
        monkeypatch.setattr(kiwoom_client, "korean_time", lambda: server.now)
        yield server


class LocalDesk:
    """A broker as a new process would find it, and a way to let a day pass."""

    def __init__(self, folder, frame):
        self.path, self.frame, self.day = folder / "account.json", frame, FIRST_DAY

    def broker(self):
        free = settings_of(costs={"commission": 0, "slippage": 0, "tax": 0}).costs
        return LocalBroker(self.path, table_of(self.frame[: self.day + 1]), free, CAPITAL)

    def next_day(self):
        self.day += 1

    def count_orders(self):
        return len(self.broker().book.orders)


class KiwoomDesk:
    def __init__(self, server):
        self.server = server

    def broker(self, code=CODE, secretkey=SECRETKEY, spacing=0.0, timeout=10.0):
        keys = Keys(appkey=APPKEY, secretkey=secretkey)
        return KiwoomBroker(KiwoomClient(self.server.url, keys, spacing, timeout), code)

    def next_day(self):
        self.server.day += 1

    def count_orders(self):
        return len(self.server.orders)


@pytest.fixture
def local_desk(tmp_path, frame):
    return LocalDesk(tmp_path, frame)


@pytest.fixture
def kiwoom_desk(kiwoom):
    return KiwoomDesk(kiwoom)


@pytest.fixture(params=["local", "kiwoom"])
def desk(request):
    """Either broker, with the finished bars of `frame` up to row 280 and ten million in cash."""
    return request.getfixturevalue(f"{request.param}_desk")
