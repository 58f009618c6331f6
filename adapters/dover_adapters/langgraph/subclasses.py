"""Hooking an abstract method wherever it is implemented, now or later."""

from collections.abc import Callable, Mapping
from typing import Any

from dover.adapter import hook


def hook_subclasses(
    base: type,
    wrappers: Mapping[str, Callable[..., Any]],
    spare: Callable[[type], bool] = lambda kind: False,
    aside: bool = False,
) -> None:
    """Hooks each method named in `wrappers`, in each subclass of `base` that defines it."""
    for name in wrappers:
        getattr(base, name)  # Fails now, not when a subclass comes.
    seen: set[type] = set()

    def patch(kind: type) -> None:
        for name, wrapper in wrappers.items():
            owner = next(above for above in kind.__mro__ if name in vars(above))
            if (owner is kind or not issubclass(owner, base)) and not spare(kind):  # or a mixin
                hook(kind, name, aside=aside)(wrapper)

    def patch_below(kind: type) -> None:
        children: list[type] = type.__subclasses__(kind)
        for child in set(children) - seen:
            seen.add(child)
            patch(child)
            patch_below(child)

    own = vars(base).get("__init_subclass__")

    def on_subclass(kind: Any, /, **options: Any) -> None:
        inherited = own.__get__(None, kind) if own else super(base, kind).__init_subclass__  # type: ignore[arg-type]
        inherited(**options)
        patch(kind)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
    patch_below(base)
