set(MODULE_NAME SeedTumorDetect)

# A file that is not listed is not installed. `python Packaging/extension.py lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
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
