"""The GuessWhat?! experiment, from the corpus to Table 1. Its public name is `evenhand.guesswhat`."""
