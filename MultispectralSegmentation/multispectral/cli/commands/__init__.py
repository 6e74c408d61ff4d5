"""One module for each command, imported only when it is used.

A module has `add_arguments(parser)` and `run(arguments, session)`; its docstring is the command's help.
It imports nothing heavy at the top, so that help answers at once.
"""

SUMMARIES = {
    "demo": "run the whole path on a generated phantom",
    "cluster": "find tissue classes without training",
    "classify": "label tissue from painted examples or saved classes",
    "features": "write texture maps and rank them",
    "detect": "outline a lesion from a click, a box or strokes",
    "anatomy": "find the brain and its parts in a scan of a head",
    "targets": "make GTV, CTV and PTV by a guideline, and export them",
    "register": "align one image to another rigidly",
    "margin": "grow or shrink a mask by millimetres, around barriers",
    "rtstruct": "export masks as contours on a DICOM series",
    "measure": "measure volumes, diameters, intensities and their change",
    "compare": "measure the agreement of two label files",
    "batch": "run a command on every case of a CSV file",
}
