"""How sharply an error rises around a network's present weights."""

from wfcore.curvature.hessians import Hessian, hessian
from wfcore.curvature.squares import fisher_diagonal

__all__ = ["Hessian", "fisher_diagonal", "hessian"]
