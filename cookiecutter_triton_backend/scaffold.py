"""`devtools.scaffold` for the installed command, which has one version of it from start to end."""

import sys
from typing import TYPE_CHECKING

from .scaffold_loader import load_scaffold

if TYPE_CHECKING:
    from devtools.scaffold import *  # noqa: F403
else:
    sys.modules[__name__] = load_scaffold()
