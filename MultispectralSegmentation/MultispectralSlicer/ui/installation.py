"""Whether the core that Python found is the one that came with the extension."""

import re
from pathlib import Path

from slicer.i18n import tr as _

import multispectral

_BUNDLED = Path(__file__).parents[2] / "multispectral" / "__init__.py"


def shadowingProblem() -> str:
    """A message if a pip-installed core of another version hides the bundled one, or else ""."""
    (bundled,) = re.findall(r'^__version__ = "(.+)"', _BUNDLED.read_text(encoding="utf-8"), re.MULTILINE)
    if multispectral.__version__ == bundled:
        return ""
    return _(
        "This extension needs its own copy of multispectral, {bundled}, but version {found} in {folder} "
        'hides it. Run slicer.util.pip_uninstall("multispectral") in the Python console, and restart Slicer.'
    ).format(bundled=bundled, found=multispectral.__version__, folder=Path(multispectral.__file__).parent)
