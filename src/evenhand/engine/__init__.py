"""From replies to a verdict: scores, comparisons, the gate, findings and the one result."""
