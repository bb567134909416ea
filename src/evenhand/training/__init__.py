"""Private. Fine-tuning a language model, and the engine that it shares with GuessWhat?!."""
