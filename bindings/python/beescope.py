# SPDX-License-Identifier: MIT
"""Marks a Python program's work for beeprof, through libbeescope.

with beescope.scope("load", path=path):
    ...

@beescope.traced
def parse(text): ...
"""

import contextlib
import ctypes
import functools
import inspect
import os
import sys
import threading
from types import FrameType
from typing import Any, Callable, Iterator, TypeVar, Union, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# Its calls keep the interpreter's lock, since giving that up would change the program's timing.
_library = ctypes.PyDLL(os.environ.get("BEEPROF_LIBRARY", "libbeescope.so.1"))
_level = ctypes.POINTER(ctypes.c_uint32).in_dll(_library, "bee_recorded_level")
_TEXT, _ID = ctypes.c_char_p, ctypes.c_uint64


def _bind(name: str, *arguments: Any, gives: Any = None) -> Any:
    function = getattr(_library, f"bee_{name}")
    function.argtypes, function.restype = arguments, gives
    return function


_begin = _bind("scope_begin", _TEXT, gives=_ID)
_end = _bind("scope_end", _ID)
_tag_int = _bind("tag_int", _TEXT, ctypes.c_int64)
_tag_real = _bind("tag_real", _TEXT, ctypes.c_double)
_tag_text = _bind("tag_text", _TEXT, _TEXT)
_instant = _bind("instant", _TEXT)
_counter = _bind("counter", _TEXT, ctypes.c_double)
_request_begin = _bind("request_begin", _TEXT, _ID)
_request_end = _bind("request_end", _ID)
_start = _bind("capture_start", _TEXT, gives=ctypes.c_int)
_stop = _bind("capture_stop", gives=ctypes.c_int)

request_pause: Callable[[int], None] = _bind("request_pause", _ID)
request_resume: Callable[[int], None] = _bind("request_resume", _ID)
flow_begin: Callable[[int], None] = _bind("flow_begin", _ID)
flow_step: Callable[[int], None] = _bind("flow_step", _ID)
flow_end: Callable[[int], None] = _bind("flow_end", _ID)


def _encode(text: object) -> bytes:
    return str(text).encode(errors="backslashreplace")


def is_on(level: int = 1) -> bool:
    """Whether marks of this level are being recorded."""
    return bool(_level[0] >= level)


def tag(**tags: object) -> None:
    """Adds keys and values to the innermost scope."""
    for key, value in tags.items() if _level[0] else ():
        if isinstance(value, int) and -(2**63) <= value < 2**63:
            _tag_int(_encode(key), value)
        elif isinstance(value, float):
            _tag_real(_encode(key), value)
        else:
            _tag_text(_encode(key), _encode(value))


class scope:
    """A scope for a `with` block. It must not span an `await` or a `yield`."""

    __slots__ = ("_name", "_level", "_tags", "_open")

    def __init__(self, name: str, /, *, level: int = 1, **tags: object) -> None:
        self._name, self._level, self._tags = name, level, tags

    def __enter__(self) -> None:
        self._open = _begin(_encode(self._name)) if _level[0] >= self._level else 0
        if self._open and self._tags:
            tag(**self._tags)

    def __exit__(self, *exception: object) -> None:
        if self._open:
            _end(self._open)


def traced(function: Function) -> Function:
    """Makes each call of a function a scope."""
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise TypeError(f"a scope cannot span the pauses of {function}; use trace_calls()")
    name = _encode(function.__qualname__)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not _level[0]:
            return function(*arguments, **keywords)
        opened = _begin(name)
        try:
            return function(*arguments, **keywords)
        finally:
            _end(opened)

    return cast(Function, call)


def instant(name: str) -> None:
    _instant(_encode(name))


def counter(name: str, value: float) -> None:
    _counter(_encode(name), value)


def request_begin(kind: str, number: int) -> None:
    _request_begin(_encode(kind), number)


def request_end(number: int) -> None:
    _request_end(number)


@contextlib.contextmanager
def request(kind: str, number: int) -> Iterator[None]:
    request_begin(kind, number)
    try:
        yield
    finally:
        request_end(number)


class _Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[FrameType, int]] = []


_calls = _Calls()
# A scope for `with`'s own machinery would end the scope that it has just begun.
_UNTRACED = {__file__, contextlib.__file__}


def _on_call(frame: FrameType, event: str, _: object) -> None:
    if event == "call":
        code = frame.f_code
        if _level[0] and code.co_filename not in _UNTRACED:
            name = getattr(code, "co_qualname", code.co_name)
            _calls.open.append(
                (frame, _begin(_encode(f"{frame.f_globals.get('__name__')}.{name}")))
            )
    elif event == "return" and _calls.open and _calls.open[-1][0] is frame:
        _end(_calls.open.pop()[1])


def trace_calls(enabled: bool = True) -> None:
    """Makes every Python call a scope, in this thread and in those that start later."""
    hook = _on_call if enabled else None
    threading.setprofile(hook)
    sys.setprofile(hook)
    while not enabled and _calls.open:
        _end(_calls.open.pop()[1])


def _check(result: int, *path: object) -> None:
    if result < 0:
        raise OSError(-result, os.strerror(-result), *path)


def start(path: Union[str, "os.PathLike[str]"]) -> None:
    """Records to a file, with no beeread."""
    _check(_start(os.fsencode(path)), path)


def stop() -> None:
    """Returns once that file is complete."""
    _check(_stop())


def _main() -> None:
    import runpy

    if len(sys.argv) < 2:
        sys.exit("usage: python3 -m beescope SCRIPT [ARGUMENT...]")
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    _UNTRACED.add(runpy.run_path.__code__.co_filename)
    trace_calls()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main()
