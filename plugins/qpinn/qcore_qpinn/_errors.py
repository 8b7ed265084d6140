"""The error of a solve."""

import qcore


class SolveError(qcore.QcoreError):
    """No trustworthy solution was found. The message says why."""
