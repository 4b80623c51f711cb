"""A stand-in for Kiwoom's mock service on a loopback port, with the faults that the real one is reported to have."""

import json
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APPKEY, SECRETKEY, CODE = "test-app-key", "test-secret-key", "005930"
PATHS = {"ka10081": "chart", "kt10000": "ordr", "kt10001": "ordr"}


class Kiwoom:
    """`frame` holds every bar, and today is that of its row `day`. `faults[api_id]` lists what the next calls meet."""

    def __init__(self, frame, day, cash):
        self.frame, self.day, self.cash = frame, day, cash
        self.shares, self.paid, self.orders, self.calls, self.tokens = 0, 0, [], [], []
        self.faults, self.last_call = defaultdict(list), {}
        self.expired, self.closed, self.fill_share, self.interval, self.page = set(), False, 1.0, 0.0, 100
        self.stopping = threading.Event()

    @property
    def now(self):
        return self.frame["date"].iloc[self.day].replace(hour=9, minute=5).to_pydatetime()

    def answer(self, path, headers, body):
        """The status, body and headers; or None, to leave the caller waiting."""
        if path == "/oauth2/token":
            return self._token(body)
        api = headers["api-id"]
        self.calls.append(api)
        assert path == f"/api/dostk/{PATHS.get(api, 'acnt')}"
        assert headers["Content-Type"] == "application/json;charset=UTF-8"
        assert all(isinstance(value, str) for value in body.values())
        fault = self.faults[api].pop(0) if self.faults[api] else None
        token = headers["authorization"].removeprefix("Bearer ")
        if fault == "unauthorised":
            return 401, {}, {}
        if token not in self.tokens or token in self.expired or fault == "expired":
            return _failure(3, "인증에 실패했습니다[8005:Token이 유효하지 않습니다]")
        too_soon = time.monotonic() - self.last_call.get(api, -1e9) < self.interval
        self.last_call[api] = time.monotonic()
        if too_soon or fault == "busy":
            return _failure(
                5, "허용된 요청 개수를 초과하였습니다[1700:허용된 요청 개수를 초과하였습니다]", 429
            )
        if body.get("stk_cd", CODE) != CODE:
            return _failure("5", "[1902:종목 정보가 없습니다]")
        later = _failure(20, "[2000](RC9002:잠시 후 다시 시도해 주십시오)")
        if fault == "later":
            return later
        if fault == "dropped":
            return None
        reply = getattr(self, f"_{api}")(body, int(headers["next-key"]) if headers["cont-yn"] == "Y" else 0)
        return {
            "silent": None,
            "later_but_done": later,
            "gateway": (502, "<html>Bad Gateway</html>", {}),
        }.get(fault, reply)

    def _token(self, body):
        if body != {"grant_type": "client_credentials", "appkey": APPKEY, "secretkey": SECRETKEY}:
            return _failure(3, f"[8001:App Key와 Secret Key 검증에 실패했습니다] {body['secretkey']}")
        self.tokens.append(f"token-{len(self.tokens)}")
        expiry = (self.frame["date"].iloc[self.day].to_datetime64().astype("datetime64[D]") + 1).item()
        return _success(token=self.tokens[-1], expires_dt=f"{expiry:%Y%m%d}090500")

    def _paged(self, name, rows, start):
        more = start + self.page < len(rows)
        headers = {"cont-yn": "Y" if more else "N", "next-key": str(start + self.page) if more else ""}
        return 200, {"return_code": "0", name: rows[start : start + self.page]}, headers

    def _ka10081(self, body, start):
        assert body == {"stk_cd": CODE, "base_dt": f"{self.now:%Y%m%d}", "upd_stkpc_tp": "1"}
        rows = []
        for bar in self.frame.iloc[self.day :: -1].itertuples():
            prices = {"open_pric": bar.open, "high_pric": bar.high, "low_pric": bar.low, "cur_prc": bar.close}
            signed = {
                key: f"{'-' if bar.close < bar.open else '+'}{price:.0f}" for key, price in prices.items()
            }
            rows.append({"dt": f"{bar.date:%Y%m%d}", "trde_qty": f"{bar.volume:.0f}", **signed})
        return self._paged("stk_dt_pole_chart_qry", rows, start)

    def _kt00001(self, body, start):
        return _success(
            **{"entr": "", "ord_alow_amt": f"{3 * self.cash:015}", "100stk_ord_alow_amt": f"{self.cash:015}"}
        )

    def _kt00018(self, body, start):
        rows = [{"stk_cd": "A0001A0", "rmnd_qty": "000000000000007", "pur_pric": "000000000001000"}]
        if self.shares:
            rows.append(
                {"stk_cd": f"A{CODE}", "rmnd_qty": f"{self.shares:015}", "pur_pric": f"{self.paid:015}"}
            )
        return self._paged("acnt_evlt_remn_indv_tot", rows, start)

    def _kt00007(self, body, start):
        return self._paged(
            "acnt_ord_cntr_prps_dtl", [row for row in self.orders if row["on"] == body["ord_dt"]], start
        )

    def _kt10000(self, body, start):
        return self.trade(int(body["ord_qty"]), 1)

    def _kt10001(self, body, start):
        return self.trade(int(body["ord_qty"]), -1)

    def trade(self, quantity, side):
        price, today = int(self.frame["open"].iloc[self.day]), f"{self.now:%Y%m%d}"
        if self.closed:
            return _failure(20, "[2000](RC4058:모의투자 장종료)")
        if quantity > (self.cash // price if side > 0 else self.shares):
            return _failure(20, "[2000](모의투자 주문가능 수량이 부족합니다)")
        filled = int(quantity * self.fill_share)
        self.cash, self.shares = self.cash - side * filled * price, self.shares + side * filled
        self.paid = price if side > 0 else self.paid
        number = f"{1 + sum(row['on'] == today for row in self.orders):07}"  # they start again each day
        self.orders.append(
            {"on": today, "ord_no": number, "stk_cd": f"A{CODE}", "ord_qty": f"{quantity:010}"}
            | {"cntr_qty": f"{filled:010}", "cntr_uv": f"{price:010}" if filled else ""}
            | {"ord_remnq": f"{quantity - filled:010}", "ord_tm": "09:05:00"}
        )
        return _success(ord_no=number)


def _success(**fields):
    return 200, {"return_code": 0, "return_msg": "정상적으로 처리되었습니다", **fields}, {}


def _failure(code, message, status=200):
    return status, {"return_code": code, "return_msg": message}, {}


@contextmanager
def serving(kiwoom):
    """Sets `kiwoom.url`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = kiwoom.answer(self.path, self.headers, body)
            if reply is None:
                kiwoom.stopping.wait()
                return
            status, fields, headers = reply
            content = (fields if isinstance(fields, str) else json.dumps(fields)).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        kiwoom.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield kiwoom
        finally:
            kiwoom.stopping.set()
            server.shutdown()
