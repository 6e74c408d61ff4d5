"""Generated scans, and the loop that trains the shipped networks on them. Not installed."""
