"""Slicer's `qt` module over PySide6. It refuses what PythonQt refuses.

A property hides its getter, arguments have no keywords, enums are ints, lists come back as tuples, and only
Python subclasses take new attributes. An object without a parent dies with its last reference, and a
connection keeps its slot alive. Where PythonQt merely prints (an unknown signal, an exception in a
slot), this raises or collects, so that a test fails.
"""

import enum
import inspect
import threading
import weakref
from collections.abc import Iterator, MappingView
from functools import cache
from types import ModuleType

import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

slot_errors = []
_classes = {}
# By the id of the Qt object: the object until it is destroyed, its connections, and the wrapper that made it.
_kept, _connections, _makers = {}, {}, weakref.WeakValueDictionary()
# Qt objects must die on the main thread, but the garbage collector also runs on a job's thread.
_unreferenced = []
# PythonQt has a static function of this name, which hides the property.
_HIDDEN_PROPERTIES = {("QTimer", "singleShot")}


class StandIn:
    """Marks a Python imitation of a C++ widget. Its public members are all that the product can reach."""

    SIGNALS = ()

    def _emit(self, signature, *arguments):
        assert signature in self.SIGNALS
        if not self.signalsBlocked():
            for signal, _slot, guarded in list(_connections.get(id(self), ())):
                if signal == signature:
                    guarded(*arguments)


class _Enum(int):
    """An int that remembers which PySide6 type to turn back into."""

    def __new__(cls, value, kind):
        self = super().__new__(cls, value)
        self.kind = kind
        return self

    def __or__(self, other):
        return _Enum(int(self) | int(other), self.kind)

    def __and__(self, other):
        return _Enum(int(self) & int(other), self.kind)


class _WrapperClass(type):
    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(cls._native, name)
        if isinstance(member, type):
            raise AttributeError(f"Write {cls.__name__}.Value: enums have no scope of their own.")
        return _function(member) if callable(member) else wrap(member)


class Wrapper(metaclass=_WrapperClass):
    def __init__(self, *arguments):
        vars(self)["_object"] = _with_overrides(type(self))(*unwrap(arguments))
        if isinstance(self._object, QtCore.QObject):
            vars(self)["_made"] = True
            _makers[id(self._object)] = self
            _keep(self._object)
            if "_native" not in vars(type(self)):  # an instance of a subclass lives as long as its object
                _connections[id(self._object)].append(("", self, None))

    def __del__(self):
        if vars(self).get("_made"):
            _unreferenced.append(self._object)
            if threading.current_thread() is threading.main_thread():
                destroy_unreferenced()

    def __getattr__(self, name):
        if name.startswith("_") or name == "SIGNALS":
            raise AttributeError(name)
        target = self._alive()
        if isinstance(target, QtCore.QObject):
            name = "objectName" if name == "name" else name
            if _is_python_property(target, name):
                return wrap(getattr(target, name))
            if name == "visible" and _is_folded_away(target):
                return False
            if _property(target, name):
                getter = getattr(target, name, None) or getattr(target, f"is{_capital(name)}", None)
                return wrap(getter() if getter else target.property(name))
            if name == "connect":
                return lambda signature, slot: _connect(target, signature, slot)
            if name == "disconnect":
                return lambda signature, slot=None: _disconnect(target, signature, slot)
            if name == "className":
                return lambda: type(target).__name__
            if signatures := [s for s in _signals(type(target)) if s.startswith(f"{name}(")]:
                return _Signal(target, signatures[0])
        member = getattr(target, name)
        return _function(member) if callable(member) else wrap(member)

    def __setattr__(self, name, value):
        target = self._alive()
        name = "objectName" if name == "name" else name
        found = _property(target, name)
        if _is_python_property(target, name):
            setattr(target, name, unwrap(value))
        elif found and found.isWritable():
            value = _CONVERSIONS.get(found.typeName(), unwrap)(value)
            setter = getattr(target, f"set{_capital(name)}", None)
            setter(value) if setter else target.setProperty(name, value)
        elif "_native" in vars(type(self)) or hasattr(target, name) or found:
            raise AttributeError(f"{type(self).__name__}.{name} cannot be set.")
        else:
            vars(self)[name] = value

    def __bool__(self):
        target = self._object
        if not shiboken6.isValid(target):
            return False
        if isinstance(target, QtWidgets.QLayout):
            return target.count() > 0
        return target.isValid() if isinstance(target, QtGui.QColor) else True

    def __eq__(self, other):
        return isinstance(other, Wrapper) and self._object == other._object

    def __hash__(self):
        return id(self._object)

    def _alive(self):
        if not shiboken6.isValid(self._object):
            raise ValueError(f"The {type(self).__name__} was destroyed.")
        return self._object


class _Signal:
    def __init__(self, target, signature):
        self.connect = lambda slot: _connect(target, signature, slot)


def wrapper_class(native):
    if native not in _classes:
        base = next((wrapper_class(base) for base in native.__bases__ if _is_qt_class(base)), Wrapper)
        _classes[native] = _WrapperClass(native.__name__, (base,), {"_native": native})
    return _classes[native]


@cache
def _with_overrides(kind):
    """The Qt class, with a Python subclass's event handlers in place of its own."""

    def handler(name):
        return lambda target, event: _guarded(getattr(wrap(target), name), 1)(event)

    overrides = {name: handler(name) for name in dir(kind) if name.endswith("Event")}
    return type(kind._native.__name__, (kind._native,), overrides) if overrides else kind._native


def wrap(value):
    if isinstance(value, enum.Enum):
        return _Enum(value.value, type(value))
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    if not _is_qt_class(type(value)):
        return value
    if (maker := _makers.get(id(value))) is not None:
        return maker
    wrapper = object.__new__(wrapper_class(type(value)))
    vars(wrapper)["_object"] = value
    return wrapper


def unwrap(value):
    if isinstance(value, Wrapper):
        return value._alive()
    if isinstance(value, _Enum):
        return value.kind(int(value))
    if isinstance(value, _WrapperClass):
        return value._native
    if isinstance(value, Iterator | MappingView):
        raise TypeError(f"PythonQt takes a list or a tuple, not a {type(value).__name__}.")
    return [unwrap(item) for item in value] if isinstance(value, list | tuple) else value


def destroy_unreferenced():
    while _unreferenced:
        target = _unreferenced.pop()
        if shiboken6.isValid(target) and QtCore.QObject.parent(target) is None:
            shiboken6.delete(target)


def release_destroyed():
    """Let go of the slots of objects that no longer exist."""
    destroy_unreferenced()
    for key in [key for key, target in list(_kept.items()) if not shiboken6.isValid(target)]:
        del _kept[key], _connections[key]


def make_module():
    def find(name):
        for library in (QtWidgets, QtGui, QtCore):
            if name.startswith("Q") and hasattr(library, name):
                return wrapper_class(getattr(library, name))
        raise AttributeError(f"qt has no {name}")

    module = ModuleType("qt")
    module.__getattr__ = find
    return module


def _is_qt_class(kind):
    return any(base.__module__.startswith("PySide6.") for base in kind.__mro__)


def _capital(name):
    return name[0].upper() + name[1:]


def _is_python_property(target, name):
    return isinstance(target, StandIn) and isinstance(getattr(type(target), name, None), property)


def _property(target, name):
    if not isinstance(target, QtCore.QObject) or (type(target).__name__, name) in _HIDDEN_PROPERTIES:
        return None
    meta = type(target).staticMetaObject  # PySide6 invalidates `metaObject()` with the first instance
    index = meta.indexOfProperty(name)
    return meta.property(index) if index >= 0 else None


@cache
def _signals(kind):
    meta = kind.staticMetaObject
    methods = map(meta.method, range(meta.methodCount()))
    native = [m.methodSignature().toStdString() for m in methods if m.methodType() == m.MethodType.Signal]
    return [*getattr(kind, "SIGNALS", ()), *native]


def _function(native):
    def call(*arguments):
        # PythonQt takes no functions as arguments but for this one slot.
        if native.__name__ == "singleShot":
            return native(arguments[0], _guarded(arguments[1], 0))
        # PySide6 returns the chosen filter too.
        if native.__name__ in ("getOpenFileName", "getSaveFileName"):
            return native(*unwrap(arguments))[0]
        return wrap(native(*unwrap(arguments)))

    return call


def _connect(target, signature, slot):
    if signature not in _signals(type(target)):
        raise AttributeError(f"{type(target).__name__} has no signal {signature}")
    guarded = _guarded(slot, 0 if signature.endswith("()") else signature.count(",") + 1)
    _keep(target)
    _connections[id(target)].append((signature, slot, guarded))
    if signature not in getattr(target, "SIGNALS", ()):
        QtCore.QObject.connect(target, QtCore.SIGNAL(signature), _relay(weakref.ref(guarded)))
    return True


def _relay(connection):
    """PySide6 gets no reference to the slot, so that its life is decided here."""

    def call(*arguments):
        if (guarded := connection()) is not None:
            guarded(*arguments)

    return call


def _disconnect(target, signature, slot):
    before = _connections.get(id(target), [])
    after = [entry for entry in before if entry[0] != signature or slot not in (None, entry[1])]
    _connections[id(target)] = after
    return len(after) < len(before)


def _keep(target):
    if id(target) not in _kept:
        _kept[id(target)], _connections[id(target)] = target, []


def _is_folded_away(widget):
    parent = widget.parentWidget()
    return parent is not None and (getattr(parent, "collapsed", False) or _is_folded_away(parent))


def _integer(value):
    if isinstance(value, str):
        raise TypeError(f"An integer property does not take the text {value!r}.")
    return int(value)


_CONVERSIONS = {"QString": str, "int": _integer, "double": float, "bool": bool}


def _guarded(slot, count):
    """A slot gets as many of the signal's arguments as it has parameters, defaulted ones included."""
    code = getattr(slot, "__code__", None)
    if code and not code.co_flags & inspect.CO_VARARGS:
        count = min(count, code.co_argcount - inspect.ismethod(slot))

    def call(*arguments):
        try:
            slot(*wrap(arguments[:count]))
        except Exception as error:
            slot_errors.append(error)

    return call
