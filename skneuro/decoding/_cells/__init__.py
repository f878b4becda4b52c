"""Step 3: lay out the cells, and read the features of each."""
