set(MODULE_NAME SeedTumorDetect)

# A file that is not listed is not installed. `python Packaging/extension.py lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
  SeedTumorDetect.py
  SeedTumorDetectLib/__init__.py
  SeedTumorDetectLib/logic/__init__.py
  SeedTumorDetectLib/logic/alignment.py
  SeedTumorDetectLib/logic/exporting.py
  SeedTumorDetectLib/logic/lesions.py
  SeedTumorDetectLib/logic/logic.py
  SeedTumorDetectLib/logic/plans.py
  SeedTumorDetectLib/logic/sample.py
  SeedTumorDetectLib/logic/signatures.py
  SeedTumorDetectLib/logic/targets.py
  SeedTumorDetectLib/missing.py
  SeedTumorDetectLib/panel/__init__.py
  SeedTumorDetectLib/panel/alignSection.py
  SeedTumorDetectLib/panel/clicks.py
  SeedTumorDetectLib/panel/exportSection.py
  SeedTumorDetectLib/panel/outlineSection.py
  SeedTumorDetectLib/panel/sections.py
  SeedTumorDetectLib/panel/targetSection.py
  SeedTumorDetectLib/panel/widget.py
  SeedTumorDetectLib/selfTest.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/SeedTumorDetect.png
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
