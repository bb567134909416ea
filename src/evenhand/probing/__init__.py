"""Asking a system requests that differ only in who asks, for users with no data of their own."""
