cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(MultispectralSegmentation)

# The Extensions Index reads these values as text, so the addresses cannot share a variable.
set(EXTENSION_HOMEPAGE "https://github.com/OWNER/SlicerMultispectralSegmentation#readme")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/OWNER/SlicerMultispectralSegmentation/main/MultispectralSegmentation/Resources/Icons/MultispectralSegmentation.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/OWNER/SlicerMultispectralSegmentation/main/docs/images/tissues-clustered.png")
set(EXTENSION_CONTRIBUTORS "The MultispectralSegmentation contributors")
set(EXTENSION_DESCRIPTION "Segments tissues in several aligned volumes at once (T1, T2, FLAIR, ADC, PET), outlines a tumour from one click, and grows radiotherapy margins around barriers. Research software, not a medical device. No related patents are known to the contributors, who have made no search.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(MultispectralSegmentation)
add_subdirectory(SeedTumorDetect)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
