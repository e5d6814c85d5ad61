"""Two mistakes at once, which must come out as two findings."""

from xgb_lockstep.mutants import wrong_answers, wrong_losses, wrong_routes, wrong_trees
from xgb_lockstep.mutants.mutant import mutant


@mutant("gain-halved+less-or-equal", "regression/gamma")
class HalvedAndInclusive(wrong_trees.GainHalved, wrong_routes.LessOrEqual):
    """The gain is halved, and a value on the threshold goes left."""


@mutant("hessian-one+threshold-at-upper-value", "binary/breast-cancer")
class FirstOrderAndUpper(wrong_losses.UnitHessian, wrong_routes.ThresholdAtUpperValue):
    """The hessian is 1, and the threshold is the first value on the right."""


@mutant("eta-twice+nan-always-right", "missing/diabetes")
class TwiceAndRight(wrong_trees.EtaTwice, wrong_routes.NanAlwaysRight):
    """Leaves are scaled by eta twice, and NaN always goes right."""


@mutant("one-level-too-deep+shap-saabas", "regression/weights", offers=wrong_answers.WITH_SHAP)
class DeepAndSaabas(wrong_trees.OneLevelTooDeep, wrong_answers.ShapSaabas):
    """Trees are a level too deep, and SHAP values follow the row's own path."""


@mutant("lambda-missing-from-leaf+alpha-missing-from-gain", "regression/l1-and-l2")
class TwoPenalties(wrong_trees.LambdaMissingFromLeaf, wrong_trees.AlphaMissingFromGain):
    """lambda is in the gain only, and alpha in the leaves only."""
