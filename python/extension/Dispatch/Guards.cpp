// Chooses among the binaries of a GPU kernel, by what is true of a launch.

#include "Dispatch/Dispatch.h"
#include "GPU/Specialize/GuardProgram.h"

namespace tilewright::python {

using nvidia::Interval;
using nvidia::Step;

namespace {

struct Guards {
  /// An argument's number is its position in a launch, constants included.
  std::vector<Step> steps;
  int64_t multiprocessors;
};

} // namespace

/// What is asked about a launch gets the sizes of its grid, and then its arguments.
constexpr Py_ssize_t kAxes = 3;

static std::optional<int64_t> integerIn(PyObject *value) {
  int overflows = 0;
  if (!value || !PyLong_Check(value))
    return std::nullopt;
  int64_t number = PyLong_AsLongLongAndOverflow(value, &overflows);
  return overflows ? std::nullopt : std::optional(number);
}

/// Null if `value` has no such method, as what is no tensor has not. The launcher reports those.
template <Literal method>
static Owned ask(PyObject *value) {
  Owned result = PyErr_Occurred() ? nullptr : callMethod<method>(value);
  dropError();
  return result;
}

static std::optional<Interval> storageOf(PyObject *tensor) {
  Owned storage = ask<"untyped_storage">(tensor);
  std::optional<int64_t> start = integerIn(ask<"data_ptr">(storage.get()).get());
  std::optional<int64_t> size = integerIn(ask<"nbytes">(storage.get()).get());
  if (!start || !size)
    return std::nullopt;
  return Interval{*start, *start + std::max<int64_t>(*size, 1) - 1};
}

static std::optional<Interval> point(std::optional<int64_t> number) {
  return number ? std::optional(Interval{*number, *number}) : std::nullopt;
}

static PyObject *answer(PyObject *capsule, PyObject *const *given, Py_ssize_t count) {
  if (count < kAxes)
    return PyErr_Format(PyExc_TypeError, "expected three sizes before the arguments");
  auto &guards = contentsOf<Guards>(capsule);
  uint64_t answers = answersOf(guards.steps, [&](const Step &step) -> std::optional<Interval> {
    if (step.kind == Step::Multiprocessors)
      return point(guards.multiprocessors);
    if (step.kind == Step::Grid)
      return point(integerIn(given[step.a]));
    if (step.a >= count - kAxes)
      return std::nullopt;
    PyObject *argument = given[kAxes + step.a];
    if (step.kind == Step::Storage)
      return storageOf(argument);
    bool isNumber = step.kind == Step::Integer || PyLong_Check(argument);
    return point(integerIn(isNumber ? argument : ask<"data_ptr">(argument).get()));
  });
  return PyErr_Occurred() ? nullptr : PyLong_FromUnsignedLongLong(answers);
}

PyObject *bindGuards(PyObject *, PyObject *given) {
  const char *bytes = nullptr;
  Py_ssize_t size = 0;
  PyObject *positions = nullptr;
  long long multiprocessors = 0;
  if (!PyArg_ParseTuple(given, "y#O!L", &bytes, &size, &PyTuple_Type, &positions, &multiprocessors))
    return nullptr;
  if (size % sizeof(Step) != 0)
    return PyErr_Format(PyExc_ValueError, "these are no guards");
  std::vector<Step> steps(size / sizeof(Step));
  std::copy_n(bytes, size, reinterpret_cast<char *>(steps.data()));
  for (Step &step : steps) {
    if (step.kind != Step::Integer && step.kind != Step::Address && step.kind != Step::Storage)
      continue;
    bool exists = step.a >= 0 && step.a < PyTuple_Size(positions);
    step.a = exists ? integerIn(PyTuple_GetItem(positions, step.a)).value_or(-1) : -1;
  }
  if (!isWellFormed(steps))
    return PyErr_Format(PyExc_ValueError, "the guards are about other parameters");
  return closure<answer>(capsuleOf(Guards{std::move(steps), multiprocessors}).get());
}

static PyObject *outlineOf(PyObject *positions, PyObject *const *given, Py_ssize_t count) {
  if (count < kAxes)
    return PyErr_Format(PyExc_TypeError, "expected three sizes before the arguments");
  uint64_t programs = 1;
  for (PyObject *size : Objects(given, kAxes))
    if (programs *= PyLong_AsLongLong(size); PyErr_Occurred())
      return nullptr;
  Owned width{PyLong_FromLong(std::bit_width(programs))};
  Arena arena;
  List<PyObject *> parts(arena, 1 + PyTuple_Size(positions));
  parts.push_back(width.get());
  for (Py_ssize_t index = 0; index < PyTuple_Size(positions); ++index) {
    int64_t position = integerIn(PyTuple_GetItem(positions, index)).value_or(-1);
    if (position < 0 || position >= count - kAxes)
      return PyErr_Format(PyExc_TypeError, "the kernel takes more than %zd arguments",
                          count - kAxes);
    parts.push_back(given[kAxes + position]);
  }
  return tupleOf(parts).release();
}

PyObject *bindOutline(PyObject *, PyObject *positions) {
  return closure<outlineOf>(Owned(PySequence_Tuple(positions)).get());
}

/// `parts` is the tuple of `bind_switch`'s arguments.
static PyObject *launchChosen(PyObject *parts, PyObject *const *given, Py_ssize_t count) {
  if (count < LeadingCount)
    return PyErr_Format(PyExc_TypeError, "a launcher takes at least %d arguments", LeadingCount);
  Arena arena;
  List<PyObject *> arguments(arena, count);
  arguments.assign(given, given + count);
  std::span launch = std::span(arguments).subspan(LeadingCount - kAxes);
  std::copy_n(given + Grid, kAxes, launch.begin());
  Owned key{callWith(PyTuple_GetItem(parts, 0), launch)};
  Owned chosen{key ? Py_XNewRef(PyDict_GetItemWithError(PyTuple_GetItem(parts, 1), key.get()))
                   : nullptr};
  if (!chosen && !PyErr_Occurred())
    chosen.reset(callWith(PyTuple_GetItem(parts, 2), launch));
  if (!chosen)
    return nullptr;
  std::copy_n(given, LeadingCount, arguments.begin());
  arguments[Function] = PyTuple_GetItem(chosen.get(), 1);
  arguments[PackedMetadata] = PyTuple_GetItem(chosen.get(), 2);
  return PyErr_Occurred() ? nullptr : callWith(PyTuple_GetItem(chosen.get(), 0), arguments);
}

PyObject *bindSwitch(PyObject *, PyObject *parts) {
  PyObject *keyOf = nullptr, *known = nullptr, *choose = nullptr;
  if (!PyArg_ParseTuple(parts, "OO!O", &keyOf, &PyDict_Type, &known, &choose))
    return nullptr;
  return closure<launchChosen>(parts);
}

} // namespace tilewright::python
