"""The fitted model, which predicts without scikit-learn."""
