from faults.conftest import project

__all__ = ["project"]
