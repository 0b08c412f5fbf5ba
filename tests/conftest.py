import json

import pytest
from support import DATA

import robustboot


@pytest.fixture(params=["fast", "reference"])
def api(request):
    """The public names, bound to each engine in turn."""
    return robustboot if request.param == "fast" else robustboot.reference


@pytest.fixture(scope="session")
def r_values():
    """See data/README.md."""
    return json.loads((DATA / "r_values.json").read_text())
