"""Private. The questioner, the oracle, and the fast LSTM that they share."""
