"""Running a command on files: once, in a `session`, or for a whole `cohort`.

A cohort goes: sheet -> columns -> cases -> executors -> a record of each run -> outcomes -> report.
"""
