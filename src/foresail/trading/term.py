"""Training and trading on one fold."""

import math
from dataclasses import dataclass, field

from foresail.trading import baselines
from foresail.trading.agent import Agent
from foresail.trading.course import Course
from foresail.trading.exchange import Account
from foresail.trading.forecasts import PriceForecaster
from foresail.trading.lesson import Lesson
from foresail.trading.market import Market, Policy, follow
from foresail.trading.performance import YEAR
from foresail.trading.settings import BUY_AND_HOLD, CASH, THRESHOLD, AgentSettings, Design


@dataclass
class Term:
    """One fold under one seed. Whatever has the same settings shares its windows and its price forecaster."""

    course: Course
    fold: int
    seed: int
    _lessons: dict[int, Lesson] = field(default_factory=dict)
    _forecasters: dict[AgentSettings, PriceForecaster] = field(default_factory=dict)

    @property
    def days(self) -> range:
        return self.course.folds.all[self.fold].days

    def lesson(self, length: int) -> Lesson:
        course = self.course
        fresh = Lesson(course.exchange, course.moves, course.scalers[self.fold], self.days.start, length)
        return self._lessons.setdefault(length, fresh)

    def forecaster(self, settings: AgentSettings) -> PriceForecaster:
        if settings not in self._forecasters:
            self._forecasters[settings] = PriceForecaster.fit(
                self.lesson(settings.window), settings, self.seed
            )
        return self._forecasters[settings]

    def train(self, design: Design, settings: AgentSettings) -> tuple[Agent, list[float]]:
        """The agent and its loss by round."""
        lesson = self.lesson(settings.window)
        pretrained = self.forecaster(settings).encoder if design.mode == "frozen" else None
        agent = Agent.new(lesson, design, settings, self.seed, pretrained)
        return agent, list(agent.study(lesson))

    def policy(self, agent: Agent) -> Policy:
        windows = self.lesson(agent.manifest.settings.window).windows
        return agent.policy(self.course.exchange, windows, self.days)

    def baselines(self) -> dict[str, Policy]:
        settings = self.course.settings
        growth = self.forecaster(settings.agent).week_ahead(self.lesson(settings.agent.window).windows)
        rule = baselines.threshold_rule(self.course.bars, growth, settings.threshold)
        return {BUY_AND_HOLD: baselines.buy_and_hold, CASH: baselines.cash, THRESHOLD: rule}

    def market(self, account: Account | None = None) -> Market:
        """By default with the study's capital in cash."""
        settings = self.course.settings
        windows = self.lesson(settings.agent.window).windows
        return Market(self.course.exchange, windows, self.days, account or Account(float(settings.capital)))


def validation_growth(design: Design, seed: int, course: Course, settings: AgentSettings, fold: int) -> float:
    """A search's objective: the yearly change in log equity, in percent."""
    term = Term(course, course.folds.numbers("validation")[fold], seed)
    ledger = follow(term.policy(term.train(design, settings)[0]), term.market())
    return 100 * math.log(ledger["equity"].iloc[-1] / course.settings.capital) * YEAR / len(ledger)
