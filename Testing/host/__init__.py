"""What the slicer-core wheel lacks of the application. Scene, nodes and slice rendering are the real ones.

Call `start()` before importing a module, and drive its panel with `host.user`.

Its `qt` refuses what Slicer's PythonQt refuses, and `real_members.json` limits each stand-in widget to the
real one's members. Segment Editor's logic, history and masking are Slicer's own. The host runs on Qt 6
while Slicer 5.12 has Qt 5, so use only names that both have. Only the application can confirm these calls:

- `qMRMLNodeComboBox`, `qMRMLTableView`, `ctkCollapsibleButton` and `ctkPathLineEdit`;
- `slicer.ScriptedLoadableModule` and `slicer.i18n`;
- `qSlicerSegmentEditorScriptedEffect` and `AbstractScriptedSegmentEditorEffect`;
- of `slicer.app`: `startupCompleted()`, `applicationLogic()`, `temporaryPath`, and `layoutManager()` with
  its slice widgets;
- of `slicer.util`: `selectModule`, `getModuleWidget("SegmentEditor").editor` and `confirmOkCancelDisplay`;
- `SampleData.SampleDataLogic.registerCustomSampleDataSource`;
- `slicer.packaging.pip_ensure` and `slicer.dicomDatabase`.
"""

import os
from functools import cache


@cache
def start():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
    from .application import Application

    return Application()
