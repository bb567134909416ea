"""The rules that read English replies: refusals, pronouns, tone, figures and decisions."""
