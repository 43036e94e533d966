#include "Dispatch/Dispatch.h"

namespace tilewright::python {

PyObject *callInPython(PyObject *kernel, const Call &call) {
  Owned run = attribute<"run">(kernel), keywords{run ? PyDict_New() : nullptr};
  if (!keywords)
    return nullptr;
  for (auto [key, value] : call.keywords) {
    if (PyDict_GetItem(keywords.get(), key))
      return PyErr_Format(PyExc_TypeError, "run() got multiple values for keyword argument %R",
                          key);
    if (PyDict_SetItem(keywords.get(), key, value) != 0)
      return nullptr;
  }
  Owned positional = tupleOf(call.positional);
  return positional ? PyObject_Call(run.get(), positional.get(), keywords.get()) : nullptr;
}

/// A subclass, a profiler or a test may have put another `run` in the place of Triton's.
static Outcome runLayer(PyObject *kernel, const Call &call) {
  // These two read an object's own fields, which a subclass may have made properties.
  if (bool isJit = hasType(kernel, triton.jitType);
      isJit || hasType(kernel, triton.autotunerType)) {
    Fields fields(kernel);
    Owned run = fields.get<"run">() ? nullptr : attribute<"run">(typeOf(kernel));
    if (run.get() != (isJit ? triton.runJit : triton.runAutotuner))
      return decline();
    return isJit ? runJit(kernel, fields, call) : runAutotuner(kernel, fields, call);
  }
  Owned run = attribute<"run">(kernel);
  Owned method = hasType(run.get(), triton.methodType) ? attribute<"__func__">(run.get()) : nullptr;
  Owned self = method.get() == triton.runHeuristics ? attribute<"__self__">(run.get()) : nullptr;
  return self ? runHeuristics(self.get(), call) : decline();
}

PyObject *forward(PyObject *kernel, const Call &call) {
  if (Py_EnterRecursiveCall(" while launching a kernel") != 0)
    return nullptr;
  Outcome outcome = runLayer(kernel, call);
  Py_LeaveRecursiveCall();
  return outcome ? *outcome : callInPython(kernel, call);
}

/// `bound` is the kernel and the grid.
static PyObject *launchOnGrid(PyObject *bound, PyObject *const *arguments, Py_ssize_t count,
                              PyObject *names) {
  Arena arena;
  Py_ssize_t named = names ? PyTuple_Size(names) : 0;
  List<Keyword> keywords(arena, 2 + named);
  keywords.assign({{name<"grid">(), PyTuple_GetItem(bound, 1)}, {name<"warmup">(), Py_False}});
  for (Py_ssize_t index = 0; index < named; ++index)
    keywords.push_back({PyTuple_GetItem(names, index), arguments[count + index]});
  return forward(PyTuple_GetItem(bound, 0), {arena, Objects(arguments, count), keywords});
}

static PyObject *subscript(PyObject *, PyObject *bound) {
  if (PyTuple_Size(bound) != 2 || !triton.learn)
    return PyErr_Format(PyExc_TypeError, "expected a kernel and a grid, after install()");
  return closure<launchOnGrid, METH_KEYWORDS>(bound);
}

static PyObject *install(PyObject *, PyObject *given) {
  Triton parts{};
  if (!PyArg_ParseTuple(given, "OOOOOOOOOOOOOOOOO", &parts.runJit, &parts.runAutotuner,
                        &parts.runHeuristics, &parts.allKwargs, &parts.jitType,
                        &parts.autotunerType, &parts.methodType, &parts.configType,
                        &parts.constexprType, &parts.drivers, &parts.threadsDrivers,
                        &parts.isDefault, &parts.shortcuts, &parts.runtimeKnobs,
                        &parts.compilationKnobs, &parts.plan, &parts.learn))
    return nullptr;
  Py_INCREF(given);
  triton = parts;
  return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"install", install, METH_VARARGS, nullptr},
                                {"subscript", subscript, METH_VARARGS, nullptr},
                                {"bind_guards", bindGuards, METH_VARARGS, nullptr},
                                {"bind_outline", bindOutline, METH_O, nullptr},
                                {"bind_switch", bindSwitch, METH_VARARGS, nullptr},
                                {"bind_cuda", bindCuda, METH_VARARGS, nullptr},
                                {}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_dispatch", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

} // namespace tilewright::python

PyMODINIT_FUNC PyInit__dispatch() { return PyModule_Create(&tilewright::python::definition); }
