"""The panels' base, their controls, and background jobs."""
