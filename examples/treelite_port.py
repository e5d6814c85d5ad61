"""xgb-lockstep check-model model.json --candidate examples/treelite_port.py:load"""

import numpy as np
import treelite


class Port:
    def __init__(self, model):
        self.model = model

    def predict_margin(self, X):
        return self._predict(X, pred_margin=True)

    def predict(self, X):
        return self._predict(X, pred_margin=False)

    def _predict(self, X, pred_margin):
        # An xgboost model has float32 thresholds, and treelite wants input of the same type.
        scores = treelite.gtil.predict(self.model, X.astype(np.float32), pred_margin=pred_margin)
        return scores.reshape(len(X), -1)


def load(path):
    return Port(treelite.frontend.load_xgboost_model(path))
