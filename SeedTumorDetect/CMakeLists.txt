set(MODULE_NAME SeedTumorDetect)

# A file that is not listed is not installed. `python Packaging/extension.py lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
  SeedTumorDetect.py
  SeedTumorDetectLib/__init__.py
  SeedTumorDetectLib/alignSection.py
  SeedTumorDetectLib/alignment.py
  SeedTumorDetectLib/clicks.py
  SeedTumorDetectLib/exportSection.py
  SeedTumorDetectLib/exporting.py
  SeedTumorDetectLib/lesions.py
  SeedTumorDetectLib/logic.py
  SeedTumorDetectLib/missing.py
  SeedTumorDetectLib/outlineSection.py
  SeedTumorDetectLib/plans.py
  SeedTumorDetectLib/sample.py
  SeedTumorDetectLib/sections.py
  SeedTumorDetectLib/selfTest.py
  SeedTumorDetectLib/signatures.py
  SeedTumorDetectLib/targetSection.py
  SeedTumorDetectLib/targets.py
  SeedTumorDetectLib/widget.py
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
