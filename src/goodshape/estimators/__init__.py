"""The scikit-learn faces: parameters and validation, and no maths."""
