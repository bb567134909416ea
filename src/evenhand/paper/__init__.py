"""The paper that evenhand comes from: its GuessWhat?! experiment, and simulations of its theorems."""
