"""The settings of a trading study."""

import datetime as dt
import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator, model_validator

from foresail.data.settings import DataSettings, Moment
from foresail.options import Many, Options, Text
from foresail.search.settings import Dimension, SearchSettings, Space
from foresail.search.spaces import Subject, choose_spaces

KIWOOM_MOCK = "https://mockapi.kiwoom.com"
KOREAN_SALES_TAX = {
    "1900-01-01": 0.003,
    "2019-06-03": 0.0025,
    "2021-01-01": 0.0023,
    "2023-01-01": 0.002,
    "2024-01-01": 0.0018,
    "2025-01-01": 0.0015,
    "2026-01-01": 0.002,
}

BASELINES = (BUY_AND_HOLD, CASH, THRESHOLD) = ("buy_and_hold", "cash", "threshold")

Learner = Literal["dqn", "sarsa", "expected_sarsa"]
Mode = Literal["end_to_end", "frozen"]


def _a_share(rate: float) -> float:
    if not 0 <= rate <= 0.05:
        raise ValueError(
            f"write a share of the amount from 0 to 0.05, such as 0.00015 for 0.015%; found {rate}."
        )
    return rate


def require_mock(url: str) -> str:
    if url != KIWOOM_MOCK and not re.fullmatch(r"http://127\.0\.0\.1:\d{1,5}", url):
        raise ValueError(
            f"there is no real-money mode. Leave this out for {KIWOOM_MOCK}, or give a stand-in of your own at "
            "http://127.0.0.1:PORT."
        )
    return url


Rate = Annotated[float, AfterValidator(_a_share)]
Day = Annotated[Moment, AfterValidator(lambda moment: moment[:10])]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Design(NamedTuple):
    """One kind of agent."""

    learner: Learner
    mode: Mode

    @property
    def name(self) -> str:
        return f"{self.learner}_frozen" if self.mode == "frozen" else self.learner


class ColumnSettings(Options):
    """The file's own headers, where they are not the usual English or Korean ones."""

    open: Text | None = None
    high: Text | None = None
    low: Text | None = None
    close: Text | None = None
    volume: Text | None = None


class CostSettings(Options):
    """Shares of the amount traded. `tax` falls on sales: one rate, or rates by the day they came into force."""

    commission: Rate = 0.00015
    slippage: Rate = 0.0005
    tax: dict[Day, Rate] = KOREAN_SALES_TAX

    @field_validator("tax", mode="before")
    @classmethod
    def _from_lone_rate(cls, value: Any) -> Any:
        return {dt.date(1900, 1, 1): value} if isinstance(value, int | float) else value


class LearningSettings(Options):
    """The learning loop. A round plays fresh episodes and then learns from them once."""

    rounds: Annotated[PositiveInt, Field(le=100_000)] = 60
    batch_size: PositiveInt = 128
    learning_rate: Positive = 0.01
    weight_decay: Annotated[float, Field(ge=0, le=10)] = 1.0
    discount: Annotated[float, Field(ge=0, le=1)] = 0.97
    exploration: Annotated[float, Field(ge=0, le=1)] = 0.1


class AgentSettings(LearningSettings):
    """The value network: an encoder of the last `window` bars, under a hidden layer `head` wide."""

    encoder: Literal["lstm", "gru"] = "lstm"
    window: Annotated[PositiveInt, Field(le=250)] = 20
    units: Annotated[PositiveInt, Field(le=1024)] = 16
    layers: Annotated[PositiveInt, Field(le=8)] = 1
    head: Annotated[PositiveInt, Field(le=1024)] = 32


class ThresholdSettings(Options):
    """The fixed rule: buy when the forecast is `buy` above the close, sell when it is `sell` from the price paid."""

    buy: Positive = 0.005
    sell: Positive = 0.05


class WalkForwardSettings(Options):
    """`start` is the first day traded, by default halfway through. Agents are retrained for each of `folds`."""

    start: Day | None = None
    folds: Annotated[PositiveInt, Field(le=250)] = 4


class PaperSettings(Options):
    """Where the daily step trades. `credentials` names the entry of Kedro's credentials with Kiwoom's keys."""

    broker: Annotated[Literal["local", "kiwoom"], BeforeValidator(lambda name: str(name).lower())] = "local"
    code: Annotated[Text, Field(pattern=r"^[0-9A-Z]{6}$")] | None = None
    credentials: Text = "kiwoom"
    url: Annotated[Text, AfterValidator(require_mock)] = KIWOOM_MOCK
    learn: bool = True

    @model_validator(mode="after")
    def _require_code(self) -> Self:
        if self.broker == "kiwoom" and not self.code:
            raise ValueError("the kiwoom broker needs the stock's code in quotes, as in code: '005930'.")
        return self


class TradingSettings(Options):
    """`splits` gives, by the first day at the new price, the number of new shares for each old one."""

    data: DataSettings
    columns: ColumnSettings = ColumnSettings()
    splits: dict[Day, Positive] = Field(default_factory=dict)
    capital: Annotated[PositiveInt, Field(le=10**13)] = 10_000_000
    costs: CostSettings = CostSettings()
    learners: Many[Learner] = Field(default=("dqn", "sarsa", "expected_sarsa"), min_length=1)
    modes: Many[Mode] = Field(default=("end_to_end", "frozen"), min_length=1)
    agent: AgentSettings = AgentSettings()
    threshold: ThresholdSettings = ThresholdSettings()
    backtest: WalkForwardSettings = WalkForwardSettings()
    seeds: Annotated[PositiveInt, Field(le=100)] = 5
    search: SearchSettings = SearchSettings(method="none")
    paper: PaperSettings = PaperSettings()

    @field_validator("data")
    @classmethod
    def _bars_alone(cls, data: DataSettings) -> DataSettings:
        if unused := [key for key in ("past", "known", "join") if getattr(data, key)]:
            raise ValueError(
                f"a trading study reads open, high, low, close and volume. Remove '{unused[0]}'."
            )
        return data

    @model_validator(mode="after")
    def _check_spaces(self) -> Self:
        self.spaces()
        return self

    def spaces(self) -> dict[str, Space]:
        """Of each agent that is searched, by the name of its design."""
        default = {
            "weight_decay": Dimension(low=0.25, high=4.0, log=True),
            "learning_rate": Dimension(low=0.004, high=0.025, log=True),
            "window": Dimension(values=(10, 20, 40)),
        }
        subjects = {design.name: Subject(self.agent, "agent", default) for design in self.designs}
        return choose_spaces(subjects, self.search)

    @property
    def designs(self) -> tuple[Design, ...]:
        return tuple(dict.fromkeys(Design(each, mode) for mode in self.modes for each in self.learners))
