"""Every endpoint but `/schedule`. The dashboard calls these same functions.

Importing this package imports each of its modules, which registers their endpoints.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
