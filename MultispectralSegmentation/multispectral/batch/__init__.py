"""Running a job on files, for one case or a whole cohort."""
