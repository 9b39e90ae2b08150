"""Tables, copies, folds and rows: the data before anything is learnt from it."""
