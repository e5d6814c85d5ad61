"""xgb-lockstep check-model model.json --candidate examples/onnx_port.py:load"""

import json

import numpy as np
import onnxmltools
import onnxruntime
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType


class Port:
    def __init__(self, session):
        self.session = session

    def predict(self, X):
        # A classifier gives labels and then probabilities; a regressor gives only its values.
        return self.session.run(None, {"X": X.astype(np.float32)})[-1]


def load(path):
    config = json.loads(xgboost.Booster(model_file=path).save_config())
    classifies = config["learner"]["objective"]["name"].startswith(("binary:", "multi:"))
    model = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    model.load_model(path)
    rows = FloatTensorType([None, model.n_features_in_])
    converted = onnxmltools.convert_xgboost(model, initial_types=[("X", rows)])
    return Port(onnxruntime.InferenceSession(converted.SerializeToString()))
