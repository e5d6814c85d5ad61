import subprocess
import sys

import pytest

import glassboost


def test_importing_loads_nothing_heavy():
    code = "import sys, glassboost; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "glassboost.booster" in loaded
    assert not {"sklearn", "pandas", "scipy.sparse", "scipy.stats", "xgboost"} & set(loaded)


def test_what_is_not_supported_is_named():
    with pytest.raises(AttributeError, match="does not support 'XGBRanker'"):
        glassboost.XGBRanker()
