// The warm path of `kernel[grid](...)`. `_dispatch.pyi` documents the module.
//
// Each layer does what a `run` method of Triton's would, if the launch is an ordinary one whose
// answers are known. Otherwise it declines before it has any effect, and that method is called.

#pragma once

#include "Objects.h"

#include <memory_resource>
#include <optional>
#include <vector>

namespace tilewright::python {

/// All the lists of one launch, which seldom outgrow the stack.
class Arena : public std::pmr::monotonic_buffer_resource {
public:
  Arena() : monotonic_buffer_resource(bytes, sizeof bytes) {}

private:
  std::byte bytes[4096];
};

template <typename T>
struct List : std::pmr::vector<T> {
  List(Arena &arena, size_t capacity) : std::pmr::vector<T>(&arena) { this->reserve(capacity); }
};

struct Keyword {
  PyObject *name, *value;
};

/// The arguments of a `run`, which the caller keeps alive. Its keywords begin with `grid` and
/// `warmup`.
struct Call {
  Arena &arena;
  Objects positional;
  std::span<const Keyword> keywords;
  /// The `dtype` of each positional argument, or null, if a layer above has just read those.
  std::span<const Owned> dtypes = {};
};

/// The arguments of `install`.
struct Triton {
  PyObject *runJit, *runAutotuner, *runHeuristics, *allKwargs;
  PyObject *jitType, *autotunerType, *methodType, *configType, *constexprType;
  PyObject *drivers, *threadsDrivers, *isDefault, *shortcuts, *runtimeKnobs, *compilationKnobs;
  PyObject *plan, *learn;
};
inline Triton triton;

/// Nothing if a layer declines; null if it raises.
using Outcome = std::optional<PyObject *>;
inline Outcome decline() { return dropError() ? Outcome() : nullptr; }

/// As `kernel.run(*positional, **keywords)`.
PyObject *forward(PyObject *kernel, const Call &call);
PyObject *callInPython(PyObject *kernel, const Call &call);

Outcome runJit(PyObject *function, const Fields &fields, const Call &call);
Outcome runAutotuner(PyObject *tuner, const Fields &fields, const Call &call);
Outcome runHeuristics(PyObject *heuristics, const Call &call);

PyObject *bindGuards(PyObject *module, PyObject *arguments);
PyObject *bindOutline(PyObject *module, PyObject *positions);
PyObject *bindSwitch(PyObject *module, PyObject *arguments);
PyObject *bindCuda(PyObject *module, PyObject *arguments);

} // namespace tilewright::python
