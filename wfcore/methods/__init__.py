"""Continual-learning methods, one to a file."""

from wfcore.methods.base import Method, Plain, Stage, Step, Tensors
from wfcore.methods.friction import Friction
from wfcore.methods.joint import Joint

__all__ = ["Friction", "Joint", "Method", "Plain", "Stage", "Step", "Tensors"]
