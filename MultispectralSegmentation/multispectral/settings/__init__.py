"""One dataclass of settings for each job. Nothing here imports numpy, so that help and panels open fast."""
