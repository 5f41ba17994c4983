"""A printed number against a cell of an analysis of the warehouse."""

from ebstar.audit.checks import Check
from ebstar.audit.inputs import Inputs
from ebstar.audit.outcome import Outcome

DATA_CHECK = Check(
    "Printed values against the data", "analysis quantity |", lambda inputs: Outcome.unchecked("")
)
