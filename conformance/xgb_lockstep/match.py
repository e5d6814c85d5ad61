"""One case, with both sides ready to be compared."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

from lockstep_spec import Array, Case, Step, Trace
from lockstep_spec.arrays import as_float32
from xgb_lockstep.bounds import gradient_errors
from xgb_lockstep.candidate import FLOAT32_SUMS, Declarations
from xgb_lockstep.diagnosis.cause import assuming
from xgb_lockstep.diagnosis.exhibit import Explanation
from xgb_lockstep.diagnosis.growth_causes import GROWTH_CAUSES
from xgb_lockstep.diagnosis.routing_causes import LESS_OR_EQUAL
from xgb_lockstep.ledger import Ledger
from xgb_lockstep.model import Model
from xgb_lockstep.referee.ground import Features, Gradients, Ground, Sample
from xgb_lockstep.referee.rules import Rules
from xgb_lockstep.referee.sampling import Sampler
from xgb_lockstep.reference import LiveReference, Reference
from xgb_lockstep.releases import Release

ANOTHER_STREAM = (
    "The candidate does not draw xgboost's random sample, so its trees cannot be compared on a "
    "case with sampling."
)


@dataclass(eq=False)
class Match:
    case: Case
    release: Release
    reference: Reference
    model: Model
    declared: Declarations
    ledger: Ledger

    @property
    def trace(self) -> Trace:
        return self.reference.trace

    @cached_property
    def live(self) -> LiveReference | None:
        return self.reference if isinstance(self.reference, LiveReference) else None

    @property
    def outputs(self) -> int:
        return len(self.trace.intercept)

    @property
    def trees_per_round(self) -> int:
        return len(self.trace.trees) // self.case.rounds

    @cached_property
    def reference_rules(self) -> Rules:
        rules = Rules.of(self.trace.params, self.release)
        return replace(rules, float32_sums=FLOAT32_SUMS in self.declared.conventions)

    @cached_property
    def conventions(self) -> Explanation:
        declared = {c.id: c for c in reversed(GROWTH_CAUSES) if c.id in self.declared.conventions}
        return tuple(declared.values())

    def candidate_rules(self, ground: Ground) -> Rules:
        rules = assuming(self.conventions, ground, self.reference_rules)[1]
        inclusive = LESS_OR_EQUAL.id in self.declared.conventions
        return replace(rules, routing=LESS_OR_EQUAL.routing) if inclusive else rules

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.trace.params, self.release, self.case.X.shape[1])

    @property
    def sampling_obstacle(self) -> str | None:
        """Why the trees cannot be compared, if that is known beforehand."""
        if self.sampler.samples_columns and sys.platform != "linux":
            return "Only on Linux is it known how xgboost shuffles columns."
        declines = self.sampler.samples and self.declared.shares_random_stream is False
        return ANOTHER_STREAM if declines else None

    def gradients(self, step: Step, output: int, drift: Array | float = 0.0) -> Gradients:
        errors = gradient_errors(self.case, step.before, step.grad, step.hess, drift)
        columns = (array[:, output].astype(float) for array in (step.grad, step.hess, *errors))
        return Gradients(self.case, step.before, output, *columns)

    def ground(self, step: Step, output: int, drift: Array | float, position: int) -> Ground:
        """`position` is how much of the random stream was used before this tree."""
        gradients = self.gradients(step, output, drift)
        sample = self.sampler.sample(position, gradients.hess)
        return Ground(self._features, gradients, sample, self._first_sample)

    @cached_property
    def _features(self) -> Features:
        return Features(as_float32(self.case.X), self.trace.cuts)

    @cached_property
    def _first_sample(self) -> Sample:
        return self.sampler.sample(0, abs(self.case.y.reshape(len(self.case.X), -1)[:, 0]))
