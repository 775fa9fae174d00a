"""Pictures of results. matplotlib is imported only when one is drawn."""

from lfda.plots.dispatch import plot

__all__ = ["plot"]
