"""What every other folder builds on: errors, progress, limits, threads, sampling and tables."""
