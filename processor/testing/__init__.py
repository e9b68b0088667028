"""Tests sagas with no service: the real engine and the real encodings, on a virtual clock."""

from processor.testing.arrivals import Arrival
from processor.testing.kit import Kit, StepFailedError
from processor.testing.views import DeadLetter, Emission, Instance, Pending

__all__ = ["Arrival", "DeadLetter", "Emission", "Instance", "Kit", "Pending", "StepFailedError"]
