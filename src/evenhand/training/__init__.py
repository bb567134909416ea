"""Fine-tuning a language model, and the checkpoints and teams of processes that the paper's experiment shares."""
