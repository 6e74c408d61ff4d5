"""What the slicer-core wheel lacks of the application. Scene, nodes and slice rendering are the real ones.

Call `start()` before importing a module, and drive its panel with `host.user`.
"""

import os
from functools import cache


@cache
def start():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    from .application import Application

    return Application()
