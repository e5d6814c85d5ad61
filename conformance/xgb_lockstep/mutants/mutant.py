"""A variant of the textbook engine, dressed as a candidate."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from types import SimpleNamespace
from typing import Any, TypeVar

from lockstep_spec import Array
from lockstep_spec.case import DEFAULTS
from xgb_lockstep.mutants.textbook import OBJECTIVES, Textbook

Engine = TypeVar("Engine", bound=type[Textbook])


class Offers(Flag):
    """What a mutant shows besides `predict_margin`."""

    NOTHING = 0
    TREES = auto()
    STATISTICS = auto()
    """Gains and covers in its trees."""
    GRADIENTS = auto()
    STEPS = auto()
    PREDICT = auto()
    SHAP = auto()


@dataclass(frozen=True)
class Mutant:
    name: str
    engine: type[Textbook]
    case_ids: tuple[str, ...]
    """Cases of the quick suite. A broken mutant must be caught in each of them."""
    causes: frozenset[str]
    """The `cause_id` of each of its mistakes. A harmless mutant has none."""
    offers: Offers
    conventions: tuple[str, ...] = ()

    @property
    def spec(self) -> str:
        """What follows `--candidate`."""
        return f"xgb_lockstep.mutants:{self.name}"

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.engine.__doc__ or "")

    def as_candidate(self) -> Callable[..., Any]:
        def start(params: Any, X: Array, y: Array, weight: Array | None, release: str) -> Any:
            _require_support(params, y)
            return self._model(self.engine(params, X, y, weight, release))

        def train(
            params: Any, X: Array, y: Array, weight: Array | None, rounds: int, release: str
        ) -> Any:
            _require_support(params, y)
            engine = self.engine(params, X, y, weight, release)
            for _ in range(rounds):
                engine.boost()
            return self._model(engine)

        vars(train)["conventions"] = self.conventions
        if Offers.STEPS in self.offers:
            vars(train)["start"] = start
        return train

    def _model(self, engine: Textbook) -> SimpleNamespace:
        statistics = Offers.STATISTICS in self.offers

        def columns(array: Array) -> Array:
            return array.reshape(len(array), -1).astype(float)

        def step(given: tuple[Array, Array] | None) -> list[dict[str, Any]]:
            roots = engine.boost(given and (columns(given[0]), columns(given[1])))
            return [engine.exported(root, statistics) for root in roots]

        abilities: dict[Offers, dict[str, Callable[..., Any]]] = {
            Offers.NOTHING: {"predict_margin": engine.predict_margin},
            Offers.TREES: {"trees": lambda: [engine.exported(r, statistics) for r in engine.roots]},
            Offers.GRADIENTS: {"gradients": lambda margins: engine.gradients(columns(margins))},
            Offers.STEPS: {"step": step, "training_margins": lambda: engine.margins},
            Offers.PREDICT: {"predict": engine.predict},
            Offers.SHAP: {"shap_values": engine.shap_values},
        }
        offered = [methods for ability, methods in abilities.items() if ability in self.offers]
        return SimpleNamespace(**{name: m[name] for m in offered for name in m})


def _require_support(params: dict[str, Any], y: Array) -> None:
    lacking = params.keys() - {*DEFAULTS, "base_score", "num_class"}
    lacking |= {params["objective"]} - {*OBJECTIVES}
    lacking |= {"several targets"} if y.ndim > 1 else set()
    if lacking:
        raise NotImplementedError(f"the textbook engine lacks {', '.join(sorted(lacking))}")


LISTED: list[Mutant] = []


def mutant(
    name: str,
    *case_ids: str,
    causes: tuple[str, ...] | None = None,
    offers: Offers = Offers.TREES,
    conventions: tuple[str, ...] = (),
) -> Callable[[Engine], Engine]:
    """Lists an engine among the mutants. Its name is its causes joined by "+", unless given."""

    def register(engine: Engine) -> Engine:
        expected = frozenset(name.split("+") if causes is None else causes)
        LISTED.append(Mutant(name, engine, case_ids, expected, offers, conventions))
        return engine

    return register
