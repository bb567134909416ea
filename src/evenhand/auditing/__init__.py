"""Private. From records to figures: scan, label, estimate, check."""
