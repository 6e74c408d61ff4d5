"""The whole jobs. Panels, the command line and batch runs all call these."""
