"""What every other folder builds on: errors, progress, limits, threads, caching, sampling and tables."""
