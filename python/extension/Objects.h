// What the extensions share of Python's stable ABI, and of Triton's calls of a launcher.

#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

namespace tilewright::python {

struct Release {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;
using Objects = std::span<PyObject *const>;

template <size_t size>
struct Literal {
  char text[size];
  constexpr Literal(const char (&given)[size]) { std::copy_n(given, size, text); }
};

/// The interned string.
template <Literal literal>
PyObject *name() {
  static PyObject *const string = PyUnicode_InternFromString(literal.text);
  return string;
}

/// These give null, and keep the pending exception, if `object` is null.
template <Literal literal>
Owned attribute(PyObject *object) {
  return Owned(object ? PyObject_GetAttr(object, name<literal>()) : nullptr);
}
template <Literal literal>
Owned callMethod(PyObject *object, PyObject *argument = nullptr) {
  return Owned(object ? PyObject_CallMethodObjArgs(object, name<literal>(), argument, nullptr)
                      : nullptr);
}

/// Borrowed. Null if it is absent, or if `dictionary` is null.
inline PyObject *itemOf(PyObject *dictionary, PyObject *key) {
  return dictionary ? PyDict_GetItemWithError(dictionary, key) : nullptr;
}

/// The attributes that an object holds itself. Reading them here spares a search of its type.
class Fields {
public:
  explicit Fields(PyObject *object) : all(PyObject_GenericGetDict(object, nullptr)) {}

  /// Borrowed, or null.
  template <Literal literal>
  PyObject *get() const {
    return itemOf(all.get(), name<literal>());
  }
  template <Literal literal>
  bool set(PyObject *value) const {
    return all && value && PyDict_SetItem(all.get(), name<literal>(), value) == 0;
  }

private:
  Owned all;
};

inline PyObject *typeOf(PyObject *object) { return reinterpret_cast<PyObject *>(Py_TYPE(object)); }
inline bool hasType(PyObject *object, PyObject *type) { return object && typeOf(object) == type; }

/// Drops a pending error, but not Ctrl-C. Returns whether none is left.
inline bool dropError() {
  if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
    PyErr_Clear();
  return !PyErr_Occurred();
}

inline Owned tupleOf(Objects items) {
  Owned tuple{PyTuple_New(std::ssize(items))};
  for (Py_ssize_t index = 0; tuple && index < std::ssize(items); ++index)
    PyTuple_SetItem(tuple.get(), index, Py_NewRef(items[index]));
  return tuple;
}

/// Calls a function like those of `closure` directly, which spares a tuple.
inline PyObject *callWith(PyObject *function, Objects arguments) {
  using Fast = PyObject *(*)(PyObject *, PyObject *const *, Py_ssize_t);
  if (PyCFunction_CheckExact(function) && PyCFunction_GetFlags(function) == METH_FASTCALL) {
    auto erased = reinterpret_cast<void (*)()>(PyCFunction_GetFunction(function));
    return reinterpret_cast<Fast>(erased)(PyCFunction_GetSelf(function), arguments.data(),
                                          std::ssize(arguments));
  }
  Owned tuple = tupleOf(arguments);
  return tuple ? PyObject_Call(function, tuple.get(), nullptr) : nullptr;
}

/// A Python function that calls `function`, a METH_FASTCALL one, with `self` first.
template <auto function, int flags = 0>
PyObject *closure(PyObject *self) {
  static PyMethodDef method = {
      "launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
      METH_FASTCALL | flags, nullptr};
  return self ? PyCFunction_NewEx(&method, self, nullptr) : nullptr;
}

template <typename T>
T &contentsOf(PyObject *capsule) {
  return *static_cast<T *>(PyCapsule_GetPointer(capsule, nullptr));
}
template <typename T>
Owned capsuleOf(T contents) {
  return Owned(PyCapsule_New(new T(std::move(contents)), nullptr,
                             [](PyObject *capsule) { delete &contentsOf<T>(capsule); }));
}

/// What Triton passes to a launcher before the kernel's own arguments.
enum Leading : uint8_t {
  Grid = 0,
  Stream = 3,
  Function,
  PackedMetadata,
  LaunchMetadata,
  EnterHook,
  ExitHook,
  LeadingCount
};

/// Triton's hooks are chains that are nearly always empty, and looking is cheaper than calling.
inline bool isIdle(PyObject *hook) {
  if (hook == Py_None)
    return true;
  static PyObject *const chainType =
      attribute<"HookChain">(Owned(PyImport_ImportModule("triton.knobs")).get()).release();
  Owned calls = hasType(hook, chainType) ? attribute<"calls">(hook) : nullptr;
  if (!calls)
    PyErr_Clear();
  return calls && PyList_Check(calls.get()) && PyList_Size(calls.get()) == 0;
}

} // namespace tilewright::python
