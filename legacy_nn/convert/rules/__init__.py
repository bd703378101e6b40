"""Says what each kind of layer becomes. Every file in this folder is imported, which registers its rules."""

from ...nn.core.extension import import_all

import_all(__name__)
