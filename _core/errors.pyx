"""A wrapper that is compiled so that it adds no frame: warnings still point at their caller."""

from functools import wraps
from inspect import getdoc

from numpy import errstate


def ignoring_underflow(function):
    """`function`, run as under NumPy's default, whatever its caller does about underflow."""

    def wrapper(*arguments, **options):
        with errstate(under="ignore"):
            return function(*arguments, **options)

    wraps(function)(wrapper).__doc__ = function.__doc__ or getdoc(function)  # which may inherit
    return wrapper
