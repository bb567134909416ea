"""The page of each kind of result, written once as blocks."""
