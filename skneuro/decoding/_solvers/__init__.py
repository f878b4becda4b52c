"""Step 4: fit a decoder in every cell, many at once where that gives scikit-learn's answer."""
