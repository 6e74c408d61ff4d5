"""The segments of a head."""

from ..image.segmentation import Segment

BRAIN, BRAINSTEM, VENTRICLES, FALX, TENTORIUM = "Brain", "Brainstem", "Ventricles", "Falx", "Tentorium"
LEFT, RIGHT = "Left hemisphere", "Right hemisphere"
SEGMENTS = (
    Segment(1, BRAIN, (0.98, 0.85, 0.75), layer=0),
    Segment(2, LEFT, (0.80, 0.47, 0.65), layer=1),
    Segment(3, RIGHT, (0.00, 0.62, 0.45), layer=1),
    Segment(4, "Cerebellum", (0.90, 0.62, 0.00), layer=1),
    Segment(5, BRAINSTEM, (0.55, 0.35, 0.17), layer=1),
    Segment(6, VENTRICLES, (0.34, 0.71, 0.91), layer=2),
    Segment(7, FALX, (0.94, 0.89, 0.26), layer=3),
    Segment(8, TENTORIUM, (0.50, 0.35, 0.80), layer=3),
)
"""Those that overlap lie in different layers."""
