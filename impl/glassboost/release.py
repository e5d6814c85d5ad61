"""Everything that differs between the xgboost releases that the engine can follow."""

from typing import NamedTuple


class Release(NamedTuple):
    version: tuple[int, int, int]
    #: One generator, seeded for each tree, draws all its columns. Later: one for each draw.
    column_stream_per_tree: bool
    #: Scores are float32 throughout; a node under min_child_weight has weight 0; a child may have
    #: no hessian; monotone constraints that are all 0 still switch the score's formula.
    classic_gain: bool
    #: Under interaction constraints the root sees only features numbered below the row count.
    root_features_end_at_row_count: bool
    #: A split must gain a share of its parent's score, in place of a fixed 1e-6.
    relative_min_gain: bool
    #: The monotone bound between weights a and b is a + (b − a)/2, in place of (a + b)/2.
    bound_by_half_step: bool
    #: A custom metric is rounded to six decimals.
    rounds_custom_metrics: bool
    #: Which edition of the objectives applies; `objectives.REVISIONS` lists what each one changes.
    objectives: int


# fmt: off
RELEASES = {
    #                         stream classic root   relative half   rounds objectives
    "3.2": Release((3, 2, 0), True,  True,   True,  False,   False, True,  0),
    "3.3": Release((3, 3, 0), False, True,   True,  False,   False, True,  0),
    "3.4": Release((3, 4, 0), False, False,  True,  False,   False, True,  1),
    "3.5": Release((3, 5, 0), False, False,  False, True,    True,  False, 2),
}
# fmt: on
NEWEST = list(RELEASES)[-1]
