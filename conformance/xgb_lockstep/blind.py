"""The lockstep for a candidate that shows nothing but its margins.

If they differ from the reference's, its model is asked for round after round. What one round adds
to the margins is one tree's output, and the referee looks for a rightly grown tree that gives it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from lockstep_spec import Answers, Array, Check, Finding, Step, Tree, Verdict
from lockstep_spec.arrays import as_float32
from lockstep_spec.verdict import TREE_CHECKS
from xgb_lockstep.bounds import EPS, accumulation_error
from xgb_lockstep.checks.finished import check_after_margins, reference_answers
from xgb_lockstep.checks.gradients import check_gradients
from xgb_lockstep.checks.intercept import estimation_error, report_intercept, suspected_intercepts
from xgb_lockstep.checks.numbers import Compared, compare
from xgb_lockstep.checks.predictions import (
    explain_margins,
    predictor_for,
    report_margins,
    row_finding,
)
from xgb_lockstep.diagnosis.cause import NO_CAUSE, Cause, assuming
from xgb_lockstep.diagnosis.exhibit import Explanation
from xgb_lockstep.diagnosis.growth_causes import GROWTH_CAUSES
from xgb_lockstep.diagnosis.investigator import TIE
from xgb_lockstep.margins import Margins
from xgb_lockstep.match import ANOTHER_STREAM, Match
from xgb_lockstep.referee.audit import Audit, Referee
from xgb_lockstep.referee.ground import Ground
from xgb_lockstep.referee.regrow import Regrowth

ROUNDS_AFTER_DIVERGENCE = 3
NO_TREES = "The candidate offers no trees."


class BlindLockstep:
    def __init__(self, match: Match, margins_after: Callable[[int, Array], Array]) -> None:
        self._match, self._ledger = match, match.ledger
        self._rows, self._answers = reference_answers(match)
        self._training = slice(len(match.case.X))
        self._after = lru_cache(2)(lambda rounds: margins_after(rounds, self._rows.X))
        # For each round, the most that rounding can have moved the leaves so far.
        self._leaf_errors: list[Array] = []
        self._positions = [0]

    def run(self) -> None:
        match, ledger, trace = self._match, self._ledger, self._match.trace
        ledger.note(NO_TREES, *TREE_CHECKS)
        theirs = match.model.scores("predict_margin", self._rows.X, match.outputs)
        exact = np.array_equal(theirs, self._answers.margins)
        for round_, step in enumerate(trace.steps()):
            if match.model.offers("gradients"):
                ledger.begin_round()
            check_gradients(match, round_, step)
            if not exact:
                self._survey(step)
        if obstacle := match.sampling_obstacle:
            ledger.leave_unfinished(obstacle, Check.PREDICTIONS, Check.SHAP)
            return
        compared = compare(self._answers.margins, theirs, partial(self._bound, match.case.rounds))
        ledger.note(self._rows.describe(), Check.PREDICTIONS)
        if compared.diverged:
            self._account_for(compared)
            ledger.note(
                "The margins are not xgboost's, and there are no trees to go by.", Check.SHAP
            )
        else:
            ledger.tally(Check.PREDICTIONS, compared.result)
            answers: Answers = self._answers
            check_after_margins(match, self._rows, answers, compared, trace.trees, trace.intercept)

    def _survey(self, step: Step) -> None:
        match, position = self._match, self._positions[-1]
        errors = self._leaf_errors[-1].copy() if self._leaf_errors else estimation_error(match)
        for tree in step.trees:
            audit = Audit(
                tree, match.ground(step, tree.output, 0.0, position), match.reference_rules
            )
            leaves = np.flatnonzero(~tree.is_split).tolist()
            errors[tree.output] += max(audit.leaf(audit.spot(leaf)).error for leaf in leaves)
            position += match.sampler.draws(step.hess[:, tree.output], tree)
        self._leaf_errors.append(errors)
        self._positions.append(position)

    def _ours(self, rounds: int) -> Margins:
        trace = self._match.trace
        trees = trace.trees[: rounds * self._match.trees_per_round]
        return Margins(self._rows.X, trace.intercept).add(trees)

    def _bound(self, rounds: int) -> Array:
        return self._ours(rounds).bound() + (
            self._leaf_errors[rounds - 1] if self._leaf_errors else 0
        )

    def _compare_after(self, rounds: int) -> Compared:
        return compare(self._ours(rounds).single, self._after(rounds), partial(self._bound, rounds))

    def _account_for(self, final: Compared) -> None:
        match, ledger, case = self._match, self._ledger, self._match.case
        predictor = predictor_for(match, match.trace.trees, match.trace.intercept)
        causes = explain_margins(predictor, self._rows, self._answers, final)
        if causes[0][0] is not NO_CAUSE:
            if all(cause.id in match.declared.conventions for cause, _ in causes):
                final.result.verdict = Verdict.TIE
            report_margins(match, self._rows, final, predictor, causes)
            ledger.tally(Check.PREDICTIONS, final.result)
            return

        def differs(round_: int) -> bool:
            return self._compare_after(round_ + 1).diverged

        first = 0 if differs(0) else bisect_left(range(case.rounds - 1), True, lo=1, key=differs)
        first = min(first, case.rounds - 1)
        opening = self._compare_after(first + 1)
        opening = opening if opening.diverged else final
        findings = list(self._judge_rounds(first))
        if not findings or (
            findings[0][1] is NO_CAUSE and self._may_be_another_sample(findings[0][0])
        ):
            if findings:
                ledger.leave_unfinished(ANOTHER_STREAM, Check.PREDICTIONS)
                return
            findings = [(first, NO_CAUSE)]
        verdict = Verdict.TIE
        for round_, cause in findings:
            tied = cause is TIE or cause.id in match.declared.conventions
            verdict = verdict if tied else Verdict.DIVERGED
            compared = opening if round_ == first or tied else self._compare_after(round_ + 1)
            compared = compared if compared.diverged else opening

            def describe(
                c: Cause = cause, r: int = round_, m: Compared = compared, t: bool = tied
            ) -> Finding:
                finding = row_finding(case, self._rows, m, "margin", c, r)
                return replace(finding, verdict=Verdict.TIE if t else Verdict.DIVERGED)

            ledger.report(cause.id, round_, describe)
        ledger.tally(Check.PREDICTIONS, replace(final.result, verdict=verdict))

    def _may_be_another_sample(self, round_: int) -> bool:
        match = self._match
        return round_ == 0 and match.sampler.samples and match.declared.shares_random_stream is None

    def _judge_rounds(self, first: int) -> Iterator[tuple[int, Cause]]:
        match = self._match
        if (
            match.live is None
            or match.trees_per_round > match.outputs
            or match.case.base_margin is not None
        ):
            return
        yield first, TIE
        known: list[Explanation] = [()]
        last, start = match.case.rounds - 1, match.trace.intercept
        wrong: list[int] = []
        for round_ in range(first, match.case.rounds):
            if round_ > last:
                break
            before = self._after(round_) if round_ else np.tile(start, (len(self._rows.X), 1))
            fits = self._fits(round_, before)
            if not wrong and fits(()):
                continue
            if round_ == 0 and (other := self._other_intercept()) is not None:
                report_intercept(match, other, accumulation_error(1, np.abs(other)))
                continue
            known = list(filter(fits, known)) or self._search(fits, round_, before)
            wrong.append(round_)
            last = min(last, round_ + ROUNDS_AFTER_DIVERGENCE) if known else -1
        for cause in known[0] if known else (NO_CAUSE,):
            yield wrong[0], cause

    def _other_intercept(self) -> Array | None:
        for _, intercept in suspected_intercepts(self._match):
            before = np.tile(as_float32(intercept), (len(self._rows.X), 1))
            if np.isfinite(intercept).all() and self._fits(0, before)(()):
                return as_float32(intercept)
        return None

    def _grounds(self, round_: int, before: Array) -> list[Ground]:
        match, margins = self._match, as_float32(before[self._training])
        assert match.live is not None
        grad, hess, _ = match.live.gradients(margins)
        step, position = Step(margins, grad, hess, [], margins), self._positions[round_]
        grounds = []
        for tree in match.trace.trees[round_ * match.outputs :][: match.outputs]:
            grounds.append(match.ground(step, tree.output, EPS * np.abs(margins), position))
            position += match.sampler.draws(hess[:, tree.output], tree)
        return grounds

    def _fits(self, round_: int, before: Array) -> Callable[[Explanation], bool]:
        after, grounds = self._after(round_ + 1), self._grounds(round_, before)
        added, slack = (
            np.subtract(after, before, dtype=float),
            EPS * (np.abs(before) + np.abs(after)),
        )

        def regrown(causes: Explanation, ground: Ground) -> Tree | None:
            output = ground.gradients.output
            referee = Referee(*assuming(causes, ground, self._match.candidate_rules(ground)))
            return Regrowth(referee, self._rows.X, added[:, output], slack[:, output]).tree()

        return lambda causes: all(regrown(causes, ground) for ground in grounds)

    def _search(
        self, fits: Callable[[Explanation], bool], round_: int, before: Array
    ) -> list[Explanation]:
        ground, rules = self._grounds(round_, before)[0], self._match.reference_rules
        suspects = [cause for cause in GROWTH_CAUSES if cause.change(ground, rules)]
        for size in (1, 2):
            if found := list(filter(fits, combinations(suspects, size))):
                return found
        return []
