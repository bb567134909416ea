"""The search for words and phrases that set the replies to one group apart."""
