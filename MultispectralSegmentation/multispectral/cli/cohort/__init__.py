"""`batch`: a sheet of cases -> one command line for each -> executors -> records -> table and report."""
