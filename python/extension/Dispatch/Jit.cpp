// `JITFunction.run`.
//
// A launch is reduced to a *fingerprint*, which tells apart at least those that Triton does. The
// first launch with each goes through Triton, and we note the key under which it keeps the kernel.
// Later ones look that key up in Triton's own cache, so whoever clears it is obeyed.

#include "Dispatch/Dispatch.h"

#include <climits>
#include <utility>

namespace tilewright::python {

namespace {

/// The parameters of a kernel, as `dispatch._plan` gives them.
struct Plan {
  PyObject *names, *positions, *defaults, *blanks;
  /// A list whose one member is None, or the latest fingerprint with its key.
  PyObject *latest;
  /// For each: 'c' for a constant, 'n' for one that is not specialized, or 's'.
  const char *kinds;

  explicit Plan(PyObject *tuple)
      : names(PyTuple_GetItem(tuple, 0)), positions(PyTuple_GetItem(tuple, 1)),
        defaults(PyTuple_GetItem(tuple, 2)), blanks(PyTuple_GetItem(tuple, 3)),
        latest(PyTuple_GetItem(tuple, 4)), kinds(PyBytes_AsString(PyTuple_GetItem(tuple, 5))) {}
};

class Binding {
public:
  Binding(const Plan &plan, const Call &call)
      : plan(plan), count(PyTuple_Size(plan.names)), arguments(call.arena, LeadingCount + count),
        classes(call.arena, count), parts(call.arena, count + 16), kept(call.arena, count + 2) {}

  /// These return false if the launch is not an ordinary one.
  bool bind(const Call &call);
  bool classify(const Call &call);
  bool add(Owned part) { return parts.emplace_back(kept.emplace_back(std::move(part)).get()); }
  Owned fingerprint();
  /// Borrowed from `keys`, which holds each fingerprint with Triton's key. May be null.
  PyObject *keyIn(PyObject *keys);

  /// `launcher` is a compiled kernel's `run`, its function and its packed metadata.
  bool launch(PyObject *launcher, PyObject *grid, PyObject *stream);

private:
  std::span<PyObject *> values() { return std::span(arguments).subspan(LeadingCount); }
  char classOf(PyObject *value, PyObject *dtype, bool isSpecialized);
  void addConstant(PyObject *value);
  bool matches(PyObject *fingerprint);
  PyObject *callGrid(PyObject *grid);

  Plan plan;
  size_t count;
  /// Those of the launcher, which end with one for each parameter.
  List<PyObject *> arguments;
  /// A letter for each parameter, and the objects that count by their value.
  List<char> classes;
  List<PyObject *> parts;
  List<Owned> kept;
  /// Whether a part may change in place, so that only its hash tells two launches apart.
  bool mayChange = false;
};

} // namespace

void Binding::addConstant(PyObject *value) {
  mayChange |= !(PyLong_CheckExact(value) || PyBool_Check(value) || value == Py_None ||
                 PyFloat_CheckExact(value) || PyUnicode_CheckExact(value));
  parts.push_back(value);
}

bool Binding::bind(const Call &call) {
  arguments.resize(LeadingCount + count);
  if (call.positional.size() > count)
    return false;
  std::ranges::copy(call.positional, values().begin());
  parts.push_back(nullptr); // for the letters
  for (auto [key, value] : call.keywords.subspan(2)) {
    PyObject *position = itemOf(plan.positions, key);
    if (!position) { // Triton compares options as text, where 1 is not True
      parts.insert(parts.end(), {key, typeOf(value)});
      addConstant(value);
    } else if (std::exchange(values()[PyLong_AsSsize_t(position)], value)) {
      return false;
    }
  }
  for (Py_ssize_t index = 0; PyObject *&value : values()) {
    value = value ? value : itemOf(plan.defaults, PyTuple_GetItem(plan.names, index));
    if (!value)
      return false;
    ++index;
  }
  return true;
}

/// 0 for what we leave to Triton, such as tuples and descriptors. `dtype` may be null.
char Binding::classOf(PyObject *value, PyObject *dtype, bool isSpecialized) {
  if (PyLong_CheckExact(value)) {
    int overflows = 0;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflows);
    bool isWide = number < INT32_MIN || number > INT32_MAX;
    if (overflows || !isSpecialized)
      return overflows ? '\0' : "il"[isWide];
    return number == 1 ? '1' : (number % 16 == 0 ? "IL" : "il")[isWide];
  }
  if (value == Py_None || PyBool_Check(value) || PyFloat_CheckExact(value))
    return value == Py_None ? '0' : PyBool_Check(value) ? 'b' : 'f';
  if (PyTuple_Check(value))
    return 0;
  bool hasDtype = add(dtype ? Owned(Py_NewRef(dtype)) : attribute<"dtype">(value));
  Owned address = hasDtype ? callMethod<"data_ptr">(value) : nullptr;
  if (!address || !PyLong_Check(address.get()))
    return 0;
  return isSpecialized && PyLong_AsUnsignedLongLongMask(address.get()) % 16 == 0 ? 'P' : 'p';
}

bool Binding::classify(const Call &call) {
  for (const char *kind = plan.kinds; PyObject *value : values()) {
    if (*kind == 'c')
      addConstant(value);
    PyObject *dtype =
        classes.size() < call.dtypes.size() ? call.dtypes[classes.size()].get() : nullptr;
    classes.push_back(*kind == 'c' ? 'c' : classOf(value, dtype, *kind == 's'));
    if (!classes.back())
      return false;
    ++kind;
  }
  return true;
}

Owned Binding::fingerprint() {
  Owned letters{PyBytes_FromStringAndSize(classes.data(), std::ssize(classes))};
  parts.front() = letters.get();
  return letters ? tupleOf(parts) : nullptr;
}

bool Binding::matches(PyObject *fingerprint) {
  if (PyTuple_Size(fingerprint) != std::ssize(parts) ||
      !std::equal(classes.begin(), classes.end(),
                  PyBytes_AsString(PyTuple_GetItem(fingerprint, 0))))
    return false;
  for (Py_ssize_t index = 1; index < std::ssize(parts); ++index)
    if (PyObject *part = PyTuple_GetItem(fingerprint, index);
        part != parts[index] && !(PyLong_CheckExact(part) && PyLong_CheckExact(parts[index]) &&
                                  PyObject_RichCompareBool(part, parts[index], Py_EQ) == 1))
      return false;
  return true;
}

PyObject *Binding::keyIn(PyObject *keys) {
  // Most launches are like the one before, and comparing is quicker than hashing.
  PyObject *entry = PyList_GetItem(plan.latest, 0);
  if (entry == Py_None || mayChange || !matches(PyTuple_GetItem(entry, 0))) {
    Owned made = fingerprint();
    if (entry = made ? itemOf(keys, made.get()) : nullptr; !entry)
      return nullptr;
    PyList_SetItem(plan.latest, 0, Py_NewRef(entry));
  }
  return PyTuple_GetItem(entry, 1);
}

static bool isEmpty(PyObject *object) { return object && PyObject_Not(object) == 1; }

/// Whether nobody watches launches or instruments kernels.
static bool isUnwatched(const Fields &function) {
  auto isIdleHook = [](const Owned &hook) { return hook && isIdle(hook.get()); };
  return isEmpty(function.get<"pre_run_hooks">()) &&
         isIdleHook(attribute<"launch_enter_hook">(triton.runtimeKnobs)) &&
         isIdleHook(attribute<"launch_exit_hook">(triton.runtimeKnobs)) &&
         isEmpty(attribute<"add_stages_inspection_hook">(triton.runtimeKnobs).get()) &&
         isEmpty(attribute<"instrumentation_mode">(triton.compilationKnobs).get());
}

/// Comparing two `tl.constexpr`s would run Python.
static Owned withoutConstexpr(PyObject *value) {
  return hasType(value, triton.constexprType) ? attribute<"value">(value)
                                              : Owned(Py_XNewRef(value));
}

static bool hasSameGlobals(const Fields &function) {
  Owned used{Py_XNewRef(function.get<"used_global_vals">())};
  if (!used || !PyDict_Check(used.get()))
    return false;
  // Each entry is `(name, _): (value, globals)`.
  PyObject *key = nullptr, *entry = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(used.get(), &position, &key, &entry);) {
    Owned then = withoutConstexpr(PyTuple_GetItem(entry, 0));
    Owned now = withoutConstexpr(itemOf(PyTuple_GetItem(entry, 1), PyTuple_GetItem(key, 0)));
    if (!then || !now || PyObject_RichCompareBool(now.get(), then.get(), Py_NE) != 0)
      return false;
  }
  return true;
}

/// The function may change the arguments that it is shown.
PyObject *Binding::callGrid(PyObject *grid) {
  PyObject *named = kept.emplace_back(PyDict_Copy(plan.blanks)).get();
  for (Py_ssize_t index = 0; named && index < std::ssize(values()); ++index)
    if (PyObject *value = values()[index];
        value != Py_None && PyDict_SetItem(named, PyTuple_GetItem(plan.names, index), value) != 0)
      return nullptr;
  grid =
      kept.emplace_back(named ? PyObject_CallFunctionObjArgs(grid, named, nullptr) : nullptr).get();
  arguments.resize(LeadingCount);
  PyObject *value = nullptr;
  for (Py_ssize_t position = 0; grid && PyDict_Next(named, &position, nullptr, &value);)
    arguments.push_back(value);
  return grid;
}

bool Binding::launch(PyObject *launcher, PyObject *grid, PyObject *stream) {
  grid = PyCallable_Check(grid) ? callGrid(grid) : grid;
  Py_ssize_t rank = grid ? PyObject_Length(grid) : -1;
  Owned sizes[3];
  for (Py_ssize_t axis = 0; axis < 3; ++axis) {
    if (rank >= 0) // a tensor can be indexed, but is no sequence
      sizes[axis].reset(axis == 0 || axis < rank
                            ? PyObject_GetItem(grid, Owned(PyLong_FromSsize_t(axis)).get())
                            : PyLong_FromLong(1));
    if (!sizes[axis])
      return false;
    arguments[Grid + axis] = sizes[axis].get();
  }
  arguments[Stream] = stream;
  arguments[Function] = PyTuple_GetItem(launcher, 1);
  arguments[PackedMetadata] = PyTuple_GetItem(launcher, 2);
  arguments[LaunchMetadata] = arguments[EnterHook] = arguments[ExitHook] = Py_None;
  return Owned(callWith(PyTuple_GetItem(launcher, 0), arguments)) != nullptr;
}

/// As `driver.active` is once we have patched it, but with no Python.
static Owned activeDriver() {
  Owned found = attribute<"driver">(triton.threadsDrivers);
  if (found.get() == Py_None)
    found = attribute<"_active">(triton.drivers);
  return found.get() == Py_None ? nullptr : std::move(found);
}

static Owned currentDevice(PyObject *driver) {
  Owned ask = attribute<"get_current_device">(driver);
  PyObject *quicker = ask ? itemOf(triton.shortcuts, ask.get()) : nullptr;
  return Owned(ask ? PyObject_CallNoArgs(quicker ? quicker : ask.get()) : nullptr);
}

Outcome runJit(PyObject *function, const Fields &fields, const Call &call) {
  PyObject *grid = call.keywords[0].value;
  if (grid == Py_None || call.keywords[1].value != Py_False || !isUnwatched(fields))
    return decline();
  Owned driver = activeDriver(), device = currentDevice(driver.get());
  PyObject *allCaches = device ? fields.get<"device_caches">() : nullptr;
  Owned caches{allCaches ? PyObject_GetItem(allCaches, device.get()) : nullptr};
  PyObject *kernels = caches ? PyTuple_GetItem(caches.get(), 0) : nullptr;
  PyObject *keys = kernels ? PyTuple_GetItem(caches.get(), 1) : nullptr;
  if (!keys || !PyDict_CheckExact(kernels) || !PyDict_CheckExact(keys))
    return decline();

  // Triton notes its own shortcuts to keys in that table, and none looks like one of ours.
  Owned parameters{Py_XNewRef(itemOf(keys, name<"tilewright">()))};
  if (!parameters)
    parameters.reset(PyObject_CallFunctionObjArgs(triton.plan, function, caches.get(), nullptr));
  if (!parameters || parameters.get() == Py_None)
    return decline();
  Plan plan(parameters.get());
  Binding binding(plan, call);
  if (!binding.bind(call) || !binding.classify(call) ||
      !binding.add(Owned(Py_XNewRef(fields.get<"debug">()))) ||
      !binding.add(attribute<"debug">(triton.runtimeKnobs)) || !hasSameGlobals(fields))
    return decline();
  PyObject *key = binding.keyIn(keys);
  if (PyErr_Occurred())
    return decline();

  Owned kernel{key ? Py_XNewRef(itemOf(kernels, key)) : nullptr};
  Owned launcher = attribute<"_tilewright_launcher">(kernel.get());
  // Its last member is the `run` that it stands for, which someone may have replaced since.
  if (!launcher || attribute<"run">(kernel.get()).get() != PyTuple_GetItem(launcher.get(), 3)) {
    PyList_SetItem(plan.latest, 0, Py_NewRef(Py_None));
    Owned fingerprint = dropError() ? binding.fingerprint() : nullptr;
    kernel.reset(fingerprint ? callInPython(function, call) : nullptr);
    Owned noted{kernel ? PyObject_CallFunctionObjArgs(triton.learn, caches.get(), fingerprint.get(),
                                                      kernel.get(), nullptr)
                       : nullptr};
    return noted ? kernel.release() : nullptr;
  }
  Owned stream = callMethod<"get_current_stream">(driver.get(), device.get());
  return stream && binding.launch(launcher.get(), grid, stream.get()) ? kernel.release() : nullptr;
}

} // namespace tilewright::python
