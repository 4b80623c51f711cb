"""A Kiwoom mock account."""

from functools import cached_property
from itertools import islice

import pandas as pd

from foresail.data.settings import DataSettings
from foresail.data.table import Table
from foresail.errors import ForesailError
from foresail.trading.bars import bars_table
from foresail.trading.brokers import kiwoom_client
from foresail.trading.brokers.base import Order, UnansweredError
from foresail.trading.brokers.kiwoom_client import Api, Fields, KiwoomClient
from foresail.trading.exchange import Account

_BARS = Api("ka10081", "/api/dostk/chart")
_BUY = Api("kt10000", "/api/dostk/ordr", repeatable=False)
_SELL = Api("kt10001", "/api/dostk/ordr", repeatable=False)
_CASH = Api("kt00001", "/api/dostk/acnt")
_HOLDINGS = Api("kt00018", "/api/dostk/acnt")
_ORDERS = Api("kt00007", "/api/dostk/acnt")
_BAR_FIELDS = {
    "open": "open_pric",
    "high": "high_pric",
    "low": "low_pric",
    "close": "cur_prc",
    "volume": "trde_qty",
}
_MOST_BARS = 3000
_MARKET_ORDER = "3"


class KiwoomBroker:
    """The stock `code` on KRX."""

    headroom = 0.3  # the daily price limit: a market order can then be paid for at any price

    def __init__(self, client: KiwoomClient, code: str) -> None:
        self.client, self.code = client, code

    def bars(self) -> Table:
        return self._bars

    @cached_property
    def _bars(self) -> Table:
        """Fetched whole for each step, because a split changes the old prices.

        Today's bar is left out, finished or not, so that a day has one decision."""
        today = _compact(self.today())
        listed = self.client.rows(
            _BARS, "stk_dt_pole_chart_qry", stk_cd=self.code, base_dt=today, upd_stkpc_tp="1"
        )
        rows = [row for row in islice(listed, _MOST_BARS) if "" < str(row.get("dt", "")).strip() < today]
        if len(rows) < 2:
            raise ForesailError(f"Kiwoom has no daily bars for {self.code}. Check paper.code.")
        frame = pd.DataFrame({name: [_number(row, key) for row in rows] for name, key in _BAR_FIELDS.items()})
        return bars_table(frame.assign(time=[row["dt"] for row in rows]), DataSettings(market="krx"), {})

    def today(self) -> str:
        return kiwoom_client.korean_time().date().isoformat()

    def account(self) -> Account:
        """The cash is the buying power without margin."""
        cash = max(_number(self.client.call(_CASH, qry_tp="3"), "100stk_ord_alow_amt"), 0)
        listed = self.client.rows(_HOLDINGS, "acnt_evlt_remn_indv_tot", qry_tp="1", dmst_stex_tp="KRX")
        held = next(filter(self._is_ours, listed), None)
        return (
            Account(cash, _number(held, "rmnd_qty"), abs(_number(held, "pur_pric")))
            if held
            else Account(cash)
        )

    def orders(self, date: str) -> list[Order]:
        every = {"qry_tp": "1", "stk_bond_tp": "0", "sell_tp": "0", "dmst_stex_tp": "KRX"}
        listed = self.client.rows(
            _ORDERS, "acnt_ord_cntr_prps_dtl", ord_dt=_compact(date), stk_cd=self.code, **every
        )
        return [
            Order(
                number=_order_number(row),
                quantity=int(_number(row, "ord_qty")),
                filled=int(_number(row, "cntr_qty")),
                price=abs(_number(row, "cntr_uv")),
                open=_number(row, "ord_remnq") > 0 and date >= self.today(),
            )
            for row in filter(self._is_ours, listed)
        ]

    def place(self, shares: int) -> str:
        reply = self.client.call(
            _BUY if shares > 0 else _SELL,
            dmst_stex_tp="KRX",
            stk_cd=self.code,
            ord_qty=str(abs(shares)),
            trde_tp=_MARKET_ORDER,
            ord_uv="",
            cond_uv="",
        )
        if not (number := _order_number(reply)):
            raise UnansweredError("Kiwoom accepted the order without giving its number.")
        return number

    def _is_ours(self, row: Fields) -> bool:
        return str(row.get("stk_cd", "")).strip() in (self.code, f"A{self.code}")


def _compact(date: str) -> str:
    return date.replace("-", "")


def _order_number(row: Fields) -> str:
    return str(row.get("ord_no") or "").strip().lstrip("0")


def _number(row: Fields, key: str) -> float:
    """Amounts come zero-padded, signed or blank. An absent one is an error, not a zero."""
    try:
        return float(str(row[key]).strip() or 0)
    except (KeyError, ValueError):
        raise ForesailError(
            f"Kiwoom's answer has no number in '{key}'. Its format may have changed."
        ) from None
