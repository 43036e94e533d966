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

/// Drops a pending error, but not Ctrl-C. Returns whether none is left.
inline bool dropError() {
  if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
    PyErr_Clear();
  return !PyErr_Occurred();
}

inline Owned tupleOf(Objects first, Objects second = {}) {
  Owned tuple{PyTuple_New(static_cast<Py_ssize_t>(first.size() + second.size()))};
  Py_ssize_t index = 0;
  for (Objects part : {first, second})
    for (PyObject *item : tuple ? part : Objects())
      PyTuple_SetItem(tuple.get(), index++, Py_NewRef(item));
  return tuple;
}

inline PyObject *callWith(PyObject *function, const Owned &arguments, PyObject *keywords = nullptr) {
  return arguments ? PyObject_Call(function, arguments.get(), keywords) : nullptr;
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
  Owned calls = attribute<"calls">(hook);
  if (!calls)
    PyErr_Clear();
  return calls && PyList_Check(calls.get()) && PyList_Size(calls.get()) == 0;
}

} // namespace tilewright::python
