"""Train the generated softmax module on party identification in the 1996 US election study.

The data is from the American National Election Studies and is in the public domain. The classes
run from 0 (strong Democrat) to 6 (strong Republican).
"""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "generated"))

import softmax  # noqa: E402

table = np.genfromtxt(HERE / "anes96.csv", delimiter=",", names=True)
columns = [name for name in table.dtype.names if name != "PID"]
X, y = np.column_stack([table[name] for name in columns]), table["PID"].astype(int)

fit = softmax.fit(X, y, reference=0, covariance="observed")
fit.columns = columns
print(fit.summary())
print(f"Accuracy on the training rows: {np.mean(fit.predict(X) == y):.1%}")
