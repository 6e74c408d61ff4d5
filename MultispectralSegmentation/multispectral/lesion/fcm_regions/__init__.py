"""The fourth paper's detection (Zagrouba and Barhoumi 2002): fuzzy classes superposed on gradient regions."""

from .superposition import Superposition, fcm_regions

__all__ = ["Superposition", "fcm_regions"]
