# Stands in for the files through which Slicer configures and packages an extension.
