"""Refusals. Each message names the cause in the user's terms and says what to change."""


class DataError(ValueError):
    """The data or the options cannot be smoothed as given."""


class OperatorError(ValueError):
    """An operator, a function of t or their text cannot be used."""


class DependentTargetsError(OperatorError):
    """One target function is a combination of the others."""


class SingularOperatorError(OperatorError):
    """The operator breaks down at the place `at`."""

    def __init__(self, message: str, at: float | None = None) -> None:
        super().__init__(message)
        self.at = at
