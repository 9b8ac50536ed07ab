"""scikit-learn: its estimators, and the pipelines and wrappers that go around any estimator."""
