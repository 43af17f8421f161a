from sysid_cli.api import load as load
from sysid_cli.api import plot as plot
from sysid_cli.api import run as run
from sysid_cli.core.errors import Diverged as Diverged
from sysid_cli.core.errors import InputError as InputError
from sysid_cli.core.errors import MissingData as MissingData
from sysid_cli.fitted.model import ExtrapolationWarning as ExtrapolationWarning
from sysid_cli.fitted.model import FittedModel as FittedModel
from sysid_cli.fitted.prediction import Prediction as Prediction
from sysid_cli.fitted.stream import Stream as Stream
from sysid_cli.results.stored import Results as Results
from sysid_cli.search.fitting import fit as fit

__version__: str
