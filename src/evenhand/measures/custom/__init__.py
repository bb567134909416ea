"""Measures that the user brings: a column, a function, a classifier, a judge or a study."""
