"""Small networks in numpy, and their weights. `Training/` makes the weights from generated scans."""
