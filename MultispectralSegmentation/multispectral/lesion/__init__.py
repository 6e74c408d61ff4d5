"""From a user's marks to a lesion's outline. `tracer` has the steps in order."""
