set(MODULE_NAME SeedTumorDetect)

# A file that is not listed is not installed. `python Packaging/extension.py lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
  SeedTumorDetect.py
  SeedTumorDetectEffect/SegmentEditorOutlineLesionEffect.py
  SeedTumorDetectLib/__init__.py
  SeedTumorDetectLib/effect/__init__.py
  SeedTumorDetectLib/effect/editing.py
  SeedTumorDetectLib/effect/options.py
  SeedTumorDetectLib/effect/registration.py
  SeedTumorDetectLib/effect/sequences.py
  SeedTumorDetectLib/logic/__init__.py
  SeedTumorDetectLib/logic/alignment.py
  SeedTumorDetectLib/logic/anatomy.py
  SeedTumorDetectLib/logic/choices.py
  SeedTumorDetectLib/logic/defaults.py
  SeedTumorDetectLib/logic/draft.py
  SeedTumorDetectLib/logic/exporting.py
  SeedTumorDetectLib/logic/lesions.py
  SeedTumorDetectLib/logic/logic.py
  SeedTumorDetectLib/logic/measuring.py
  SeedTumorDetectLib/logic/oedema.py
  SeedTumorDetectLib/logic/outputs.py
  SeedTumorDetectLib/logic/placing.py
  SeedTumorDetectLib/logic/plans.py
  SeedTumorDetectLib/logic/sample.py
  SeedTumorDetectLib/logic/signatures.py
  SeedTumorDetectLib/logic/targetStates.py
  SeedTumorDetectLib/logic/targets.py
  SeedTumorDetectLib/logic/viewed.py
  SeedTumorDetectLib/marking/__init__.py
  SeedTumorDetectLib/marking/overlay.py
  SeedTumorDetectLib/marking/queue.py
  SeedTumorDetectLib/marking/tools.py
  SeedTumorDetectLib/marking/views.py
  SeedTumorDetectLib/missing.py
  SeedTumorDetectLib/outlining/__init__.py
  SeedTumorDetectLib/outlining/finding.py
  SeedTumorDetectLib/outlining/gestures.py
  SeedTumorDetectLib/outlining/marks.py
  SeedTumorDetectLib/outlining/offers.py
  SeedTumorDetectLib/outlining/outliner.py
  SeedTumorDetectLib/outlining/patches.py
  SeedTumorDetectLib/outlining/records.py
  SeedTumorDetectLib/outlining/sizes.py
  SeedTumorDetectLib/panel/__init__.py
  SeedTumorDetectLib/panel/advancedSection.py
  SeedTumorDetectLib/panel/alignSection.py
  SeedTumorDetectLib/panel/exportSection.py
  SeedTumorDetectLib/panel/measureSection.py
  SeedTumorDetectLib/panel/outlineSection.py
  SeedTumorDetectLib/panel/searchLimit.py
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
