"""Score models, on which the contextual policies run."""

from jaxduel.models.adaptive_logistic import AdaptiveLogistic
from jaxduel.models.gaussian_process import GaussianProcess
from jaxduel.models.log_loss import fit_logistic
from jaxduel.models.logistic import Logistic
from jaxduel.models.neural import Neural

__all__ = ["AdaptiveLogistic", "GaussianProcess", "Logistic", "Neural", "fit_logistic"]
