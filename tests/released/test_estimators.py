import subprocess
import sys
from pathlib import Path

import pytest

FROZEN = Path(__file__).parents[1] / "fixtures" / "estimators-v1"
PROGRAM = """
import pickle, sys, numpy
name = sys.argv[1]
with open(name + ".pickle", "rb") as file:
    fitted = pickle.load(file)
import notwho.trainer
assert type(fitted) is getattr(notwho.trainer, name)
expected = numpy.load("expected.npz")
for each in fitted, pickle.loads(pickle.dumps(fitted)):
    numpy.testing.assert_allclose(each.transform(expected["X"]), expected[name], atol=1e-9)
    assert name != "MNPT" or (each.predict(expected["X"]) == expected["predicted"]).all()
"""


@pytest.mark.parametrize("name", ["MNPT", "NT", "RUCA"])
def test_a_released_pickle_loads_in_a_fresh_process_and_gives_the_same_codes(name):
    done = subprocess.run([sys.executable, "-c", PROGRAM, name], cwd=FROZEN, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
