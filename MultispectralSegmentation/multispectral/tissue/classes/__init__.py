"""Class descriptions that can be edited, saved and used on another scan."""

from ...classifiers.descriptions import Gaussian, Samples
from .channels import Channel, Channels
from .files import classes_from_json, classes_to_json, read_classes, write_classes
from .nodes import REACHES, Group, TissueClass
from .tree import ClassTree

__all__ = [
    "REACHES",
    "Channel",
    "Channels",
    "ClassTree",
    "Gaussian",
    "Group",
    "Samples",
    "TissueClass",
    "classes_from_json",
    "classes_to_json",
    "read_classes",
    "write_classes",
]
