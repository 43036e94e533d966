// Evaluates the guards of a GPU kernel for a launch, before it starts.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "GPU/Specialize/GuardProgram.h"

#include <cstring>
#include <vector>

namespace {

using tilewright::nvidia::Interval;
using tilewright::nvidia::Step;

constexpr const char *kCapsule = "tilewright.guards";

struct Guards {
  /// An argument's number is its position in a launch, constants included.
  std::vector<Step> steps;
  int64_t multiprocessors;
};

PyObject *dataPtr = nullptr, *untypedStorage = nullptr, *nbytes = nullptr;

std::optional<int64_t> integerIn(PyObject *value) {
  int overflows = 0;
  if (!PyLong_Check(value))
    return std::nullopt;
  int64_t number = PyLong_AsLongLongAndOverflow(value, &overflows);
  return overflows ? std::nullopt : std::optional(number);
}

/// Null if `value` has no such method, as what is no tensor has not. The launcher reports those.
PyObject *call(PyObject *value, PyObject *method) {
  PyObject *result =
      PyErr_Occurred() ? nullptr : PyObject_CallMethodObjArgs(value, method, nullptr);
  if (!result && PyErr_ExceptionMatches(PyExc_Exception))
    PyErr_Clear();
  return result;
}

std::optional<int64_t> integerFrom(PyObject *value, PyObject *method) {
  PyObject *result = call(value, method);
  std::optional<int64_t> number = result ? integerIn(result) : std::nullopt;
  Py_XDECREF(result);
  return number;
}

std::optional<Interval> storageOf(PyObject *tensor) {
  PyObject *storage = call(tensor, untypedStorage);
  if (!storage)
    return std::nullopt;
  std::optional<int64_t> start = integerFrom(storage, dataPtr), size = integerFrom(storage, nbytes);
  Py_DECREF(storage);
  if (!start || !size)
    return std::nullopt;
  return Interval{*start, *start + std::max<int64_t>(*size, 1) - 1};
}

std::optional<Interval> point(std::optional<int64_t> number) {
  return number ? std::optional(Interval{*number, *number}) : std::nullopt;
}

PyObject *answer(PyObject *capsule, PyObject *const *given, Py_ssize_t count) {
  if (count != 4 || !PyTuple_Check(given[3]))
    return PyErr_Format(PyExc_TypeError, "expected three sizes and a tuple of arguments");
  auto &guards = *static_cast<Guards *>(PyCapsule_GetPointer(capsule, kCapsule));
  PyObject *arguments = given[3];
  Py_ssize_t length = PyTuple_Size(arguments);
  uint64_t answers = answersOf(guards.steps, [&](const Step &step) -> std::optional<Interval> {
    if (step.kind == Step::Multiprocessors)
      return point(guards.multiprocessors);
    if (step.kind == Step::Grid)
      return point(integerIn(given[step.a]));
    if (step.a >= length)
      return std::nullopt;
    PyObject *argument = PyTuple_GetItem(arguments, step.a);
    if (step.kind == Step::Storage)
      return storageOf(argument);
    bool isNumber = step.kind == Step::Integer || PyLong_Check(argument);
    return point(isNumber ? integerIn(argument) : integerFrom(argument, dataPtr));
  });
  return PyErr_Occurred() ? nullptr : PyLong_FromUnsignedLongLong(answers);
}

PyMethodDef answerMethod = {"answer",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(answer)),
                            METH_FASTCALL, nullptr};

PyObject *bind(PyObject *, PyObject *given) {
  const char *bytes = nullptr;
  Py_ssize_t size = 0;
  PyObject *positions = nullptr;
  long long multiprocessors = 0;
  if (!PyArg_ParseTuple(given, "y#O!L", &bytes, &size, &PyTuple_Type, &positions, &multiprocessors))
    return nullptr;
  std::vector<Step> steps(size / sizeof(Step));
  if (steps.empty() || size % sizeof(Step) != 0)
    return PyErr_Format(PyExc_ValueError, "these are no guards");
  std::memcpy(steps.data(), bytes, size);
  for (Step &step : steps) {
    if (step.kind != Step::Integer && step.kind != Step::Address && step.kind != Step::Storage)
      continue;
    bool exists = step.a >= 0 && step.a < PyTuple_Size(positions);
    step.a = exists ? integerIn(PyTuple_GetItem(positions, step.a)).value_or(-1) : -1;
  }
  if (!isWellFormed(steps))
    return PyErr_Format(PyExc_ValueError, "the guards are about other parameters");

  PyObject *capsule =
      PyCapsule_New(new Guards{std::move(steps), multiprocessors}, kCapsule, [](PyObject *self) {
        delete static_cast<Guards *>(PyCapsule_GetPointer(self, kCapsule));
      });
  PyObject *function = capsule ? PyCFunction_NewEx(&answerMethod, capsule, nullptr) : nullptr;
  Py_XDECREF(capsule);
  return function;
}

PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, nullptr}, {}};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_guards", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

} // namespace

PyMODINIT_FUNC PyInit__guards() {
  dataPtr = PyUnicode_InternFromString("data_ptr");
  untypedStorage = PyUnicode_InternFromString("untyped_storage");
  nbytes = PyUnicode_InternFromString("nbytes");
  return dataPtr && untypedStorage && nbytes ? PyModule_Create(&definition) : nullptr;
}
