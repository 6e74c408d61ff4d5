"""Scans that no patient gave: anatomy, then a lesion, then contrasts, then a scanner. Needs no PyTorch."""
