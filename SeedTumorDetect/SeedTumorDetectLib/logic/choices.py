"""The module's stored choices."""

from MultispectralSlicer.scene.store import Store


class Choices(Store):
    """Only how the user likes to work goes on to the next scan. Folders, files and targets do not."""

    def _isShared(self, key: str) -> bool:
        return key in ("DetectSettings", "WriteMaps", "ExportFormat", "Show3D", "MeasureSeparately")
