"""Continual-learning methods, one to a file."""

from wfcore.methods.agem import AGEM
from wfcore.methods.base import Method, Plain, Stage, Step, Tensors
from wfcore.methods.curvature_friction import CurvatureFriction
from wfcore.methods.der import DERPlusPlus
from wfcore.methods.ewc import EWC
from wfcore.methods.ewc_plus_plus import EWCPlusPlus
from wfcore.methods.friction import Friction
from wfcore.methods.hpbp import HPBP
from wfcore.methods.joint import Joint
from wfcore.methods.lwf import LwF
from wfcore.methods.pnn import PNN
from wfcore.methods.pseudorehearsal import Pseudorehearsal
from wfcore.methods.replay import Replay
from wfcore.methods.si import SI

__all__ = [
    "AGEM",
    "EWC",
    "HPBP",
    "PNN",
    "SI",
    "CurvatureFriction",
    "DERPlusPlus",
    "EWCPlusPlus",
    "Friction",
    "Joint",
    "LwF",
    "Method",
    "Plain",
    "Pseudorehearsal",
    "Replay",
    "Stage",
    "Step",
    "Tensors",
]
