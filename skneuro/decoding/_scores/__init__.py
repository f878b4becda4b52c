"""Step 5: score each cell in each fold, and add the tests and patterns."""
