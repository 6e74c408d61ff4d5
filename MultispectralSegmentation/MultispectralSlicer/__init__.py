"""What both modules share: nodes as the core's types, background jobs, stored choices and their controls."""
