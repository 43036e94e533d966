// Answers the compiler's questions about a launch on a GPU, before it starts.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "NVIDIA/Launch/Questions.h"

#include <cstring>
#include <vector>

namespace {

using tilewright::nvidia::Step;

constexpr const char *kCapsule = "tilewright.questions";

struct Questions {
  /// An argument's number is its position in a launch, constants included.
  std::vector<Step> steps;
  int64_t multiprocessors;
};

PyObject *dataPtr = nullptr;

std::optional<int64_t> integerIn(PyObject *value) {
  int overflows = 0;
  if (!PyLong_Check(value))
    return std::nullopt;
  int64_t number = PyLong_AsLongLongAndOverflow(value, &overflows);
  return overflows ? std::nullopt : std::optional(number);
}

/// What is no pointer has no address. The launcher will report it.
std::optional<int64_t> addressIn(PyObject *value) {
  if (PyLong_Check(value))
    return integerIn(value);
  PyObject *address = PyObject_CallMethodObjArgs(value, dataPtr, nullptr);
  if (!address) {
    if (PyErr_ExceptionMatches(PyExc_Exception))
      PyErr_Clear();
    return std::nullopt;
  }
  std::optional<int64_t> number = integerIn(address);
  Py_DECREF(address);
  return number;
}

PyObject *answer(PyObject *capsule, PyObject *const *given, Py_ssize_t count) {
  if (count != 4 || !PyTuple_Check(given[3]))
    return PyErr_Format(PyExc_TypeError, "expected three sizes and a tuple of arguments");
  auto &questions = *static_cast<Questions *>(PyCapsule_GetPointer(capsule, kCapsule));
  PyObject *arguments = given[3];
  Py_ssize_t length = PyTuple_Size(arguments);
  uint64_t answers = answersOf(questions.steps, [&](const Step &step) -> std::optional<int64_t> {
    if (step.kind == Step::Multiprocessors)
      return questions.multiprocessors;
    if (step.kind == Step::Grid)
      return integerIn(given[step.a]);
    if (step.a >= length)
      return std::nullopt;
    PyObject *argument = PyTuple_GetItem(arguments, step.a);
    if (step.kind == Step::Integer)
      return integerIn(argument);
    return PyErr_Occurred() ? std::nullopt : addressIn(argument);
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
    return PyErr_Format(PyExc_ValueError, "these are no questions");
  std::memcpy(steps.data(), bytes, size);
  for (Step &step : steps) {
    if (step.kind != Step::Integer && step.kind != Step::Address)
      continue;
    bool exists = step.a >= 0 && step.a < PyTuple_Size(positions);
    step.a = exists ? integerIn(PyTuple_GetItem(positions, step.a)).value_or(-1) : -1;
  }
  if (!isWellFormed(steps))
    return PyErr_Format(PyExc_ValueError, "the questions are about other parameters");

  PyObject *capsule =
      PyCapsule_New(new Questions{std::move(steps), multiprocessors}, kCapsule, [](PyObject *self) {
        delete static_cast<Questions *>(PyCapsule_GetPointer(self, kCapsule));
      });
  PyObject *function = capsule ? PyCFunction_NewEx(&answerMethod, capsule, nullptr) : nullptr;
  Py_XDECREF(capsule);
  return function;
}

PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, nullptr}, {}};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_questions", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

} // namespace

PyMODINIT_FUNC PyInit__questions() {
  dataPtr = PyUnicode_InternFromString("data_ptr");
  return dataPtr ? PyModule_Create(&definition) : nullptr;
}
