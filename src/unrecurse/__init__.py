"""Recursive Python at any depth: a compiler from recursion to loops with an explicit stack."""

from unrecurse.version import __version__

__all__ = ["__version__", "convert_source", "install", "unrecurse"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from unrecurse.attach.decorator.decorator import unrecurse
    from unrecurse.attach.install.install import install
    from unrecurse.rewrite.convert import convert_source
else:
    _HOMES = {
        "unrecurse": "unrecurse.attach.decorator.decorator",
        "install": "unrecurse.attach.install.install",
        "convert_source": "unrecurse.rewrite.convert",
    }

    def __getattr__(name: str) -> object:
        """Each name costs its import only when it is used."""
        if name not in _HOMES:
            raise AttributeError(f"module 'unrecurse' has no attribute {name!r}")
        globals()[name] = value = getattr(__import__(_HOMES[name], fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__


def load_ipython_extension(_shell: object) -> None:
    """What `%load_ext unrecurse` calls."""
    from unrecurse.attach.install.install import install

    install()
