"""Why the operator's service refuses. A web server gives each its own status."""

from processor.core.errors import SagaError


class NotFoundError(SagaError):
    pass


class ForbiddenError(SagaError):
    """The service is limited to another tenant."""


class InapplicableError(SagaError):
    """The instance is in no state for this command."""
