"""PyXAI's time for one reason per row. It pins other versions than ours, so it runs in an interpreter of its own.

Usage: python pyxai_reasons.py MODEL.joblib ROWS.json SECONDS.json
"""

import json
import sys
import time
from pathlib import Path

import joblib
import numpy as np


def main(model_file, rows_file, seconds_file):
    from pyxai import Explaining, Learning, Tools

    Tools.set_verbose(0)
    estimator, table = joblib.load(model_file), json.loads(Path(rows_file).read_text())
    learner, model = Learning.ModelIO.import_models(estimator, instances_type="tabular")
    learner.feature_names = table["columns"]
    explainer = Explaining.initialize(model)

    def explain(row):
        started = time.perf_counter()
        explainer.set_instance(np.array(row))
        if not hasattr(estimator, "get_booster"):
            explainer.sufficient_reason()
        else:
            # One greedy pass is its quickest setting. The default is 50.
            explainer.tree_specific_reason(n_iterations=1, history=False)
        return time.perf_counter() - started

    explain(table["data"][0])
    Path(seconds_file).write_text(json.dumps([explain(row) for row in table["data"]]))


if __name__ == "__main__":
    arguments, sys.argv[1:] = sys.argv[1:], []  # PyXAI reads the command line when it is imported.
    main(*arguments)
