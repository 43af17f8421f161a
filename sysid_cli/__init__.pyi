from sysid_cli.api import load as load
from sysid_cli.api import plot as plot
from sysid_cli.api import run as run
from sysid_cli.autofit.fitting import fit as fit
from sysid_cli.autofit.model import ExtrapolationWarning as ExtrapolationWarning
from sysid_cli.autofit.model import FittedModel as FittedModel
from sysid_cli.autofit.prediction import Prediction as Prediction
from sysid_cli.autofit.stream import Stream as Stream
from sysid_cli.core.errors import Diverged as Diverged
from sysid_cli.core.errors import InputError as InputError
from sysid_cli.core.errors import MissingData as MissingData
from sysid_cli.results.stored import Results as Results

__version__: str
