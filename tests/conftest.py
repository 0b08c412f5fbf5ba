import json

import numpy as np
import pandas as pd
import pytest
from support import DATA

import robustboot
from robustboot._families.regression.calibration import sampling


@pytest.fixture(autouse=True)
def short_chains(request, monkeypatch):
    """The reference's sampler is slow, and what most tests check holds for any number of draws."""
    if not request.node.get_closest_marker("full_chains"):
        monkeypatch.setattr(sampling, "N_DRAWS", 8)
        monkeypatch.setattr(sampling, "BURN_IN", 6)


@pytest.fixture(params=["fast", "reference"])
def api(request):
    """The public names, bound to each engine in turn."""
    return robustboot if request.param == "fast" else robustboot.reference


@pytest.fixture(scope="session")
def r_values():
    """See data/README.md."""
    return json.loads((DATA / "r_values.json").read_text())


@pytest.fixture
def frame():
    """y follows x and g, with normal errors; z and k are idle."""
    rng, n = np.random.default_rng(0), 72
    rows = np.arange(n)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(1, 3, n), "g": list("abc") * 24, "k": rows % 4})
    return data.assign(y=data.x + 2 * (rows % 3) + rng.normal(size=n))
