// The one hot path between Python and libtilewright: turning a launch's arguments into slots.
// Everything else goes through ctypes. `_launcher.pyi` documents the functions.

#include "FloatMode.h"
#include "NarrowFloats.h"
#include "Objects.h"
#include "ThreadSlot.h"
#include "tilewright/tilewright.h"

#include <alloca.h>
#include <bit>
#include <climits>
#include <cstring>
#include <string_view>
#include <sys/syscall.h>
#include <unistd.h>

using namespace tilewright::python;

namespace {

constexpr const char *kKernelCapsule = "tilewright.kernel";
constexpr Py_ssize_t kMostArguments = 8192;

PyObject *kernelError = nullptr, *kernelMemoryError = nullptr;
/// A list that receives each launch of its thread, or null.
using Journal = tilewright::runtime::ThreadSlot<PyObject>;
PyObject *journal() { return static_cast<PyObject *>(Journal::get()); }

PyObject *raiseFailure(const char *message) {
  bool lacksMemory = std::string_view(message).starts_with("no memory");
  return PyErr_Format(lacksMemory ? kernelMemoryError : kernelError, "%s", message);
}

/// True unless `tensor` says that it lives on another device. Leaves no exception.
bool isOnCpu(PyObject *tensor) {
  if (Owned answer = attribute<"is_cpu">(tensor))
    return answer.get() == Py_True;
  PyErr_Clear();
  Owned type = attribute<"type">(attribute<"device">(tensor).get());
  PyErr_Clear();
  return !type || !PyUnicode_Check(type.get()) ||
         PyUnicode_CompareWithASCIIString(type.get(), "cpu") == 0;
}

uint64_t packPointer(PyObject *value) {
  if (value == Py_None)
    return 0;
  if (PyLong_Check(value))
    return PyLong_AsUnsignedLongLong(value);
  if (!isOnCpu(value)) {
    PyErr_SetString(PyExc_ValueError, "it is not in the CPU's memory");
    return 0;
  }
  Owned address = callMethod<"data_ptr">(value);
  return address ? PyLong_AsUnsignedLongLong(address.get()) : 0;
}

/// Accepts what fits `bits` as a signed or as an unsigned number: the IR does not say which.
uint64_t packInteger(PyObject *value, int bits) {
  int overflow = 0;
  long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow > 0 && bits == 64)
    return PyLong_AsUnsignedLongLong(value);
  if (overflow || (bits < 64 && (number < -(1LL << (bits - 1)) || number >= 1LL << bits)))
    PyErr_Format(PyExc_OverflowError, "%R does not fit in %d bits", value, bits);
  return bits < 64 ? number & ((1LL << bits) - 1) : number;
}

/// Sets an exception if `value` does not suit `code`.
uint64_t pack(char code, PyObject *value) {
  switch (code) {
  case 'P':
    return packPointer(value);
  case '?':
    if (PyTuple_Check(value))
      PyErr_SetString(PyExc_TypeError, "expected a bool, but got a tuple");
    return PyErr_Occurred() ? 0 : PyObject_IsTrue(value);
  case 'b':
    return packInteger(value, 8);
  case 'h':
    return packInteger(value, 16);
  case 'i':
    return packInteger(value, 32);
  case 'q':
    return packInteger(value, 64);
  case 'e':
    return tilewright::runtime::toHalf(PyFloat_AsDouble(value));
  case 'E':
    return tilewright::runtime::toBfloat(PyFloat_AsDouble(value));
  case 'f':
    return std::bit_cast<uint32_t>(static_cast<float>(PyFloat_AsDouble(value)));
  case 'd':
    return std::bit_cast<uint64_t>(PyFloat_AsDouble(value));
  default:
    PyErr_SetString(PyExc_TypeError, "a kernel cannot take a scalar of this type");
    return 0;
  }
}

/// Hands the pending exception to `reject`, which raises one that names the argument.
PyObject *rejectArgument(PyObject *reject, Py_ssize_t index, PyObject *argument) {
  PyObject *type = nullptr, *cause = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &cause, &traceback);
  PyErr_NormalizeException(&type, &cause, &traceback);
  Owned owners[] = {Owned(type), Owned(cause), Owned(traceback)};
  return PyObject_CallFunction(reject, "nOO", index, argument, cause);
}

bool callHook(PyObject *hook, PyObject *metadata) {
  return isIdle(hook) || Owned(PyObject_CallFunctionObjArgs(hook, metadata, nullptr));
}

bool readGrid(PyObject *const *sizes, int32_t *grid) {
  for (int axis = 0; axis < 3; ++axis) {
    int overflow = 0;
    long size = PyLong_AsLongAndOverflow(sizes[axis], &overflow);
    if (size < 0 || size > INT32_MAX) {
      PyObject *kind = PyErr_Occurred() ? PyExc_TypeError : PyExc_ValueError;
      PyErr_Clear();
      PyErr_Format(kind, "a grid size must be an integer from 0 to 2**31 - 1, not %R", sizes[axis]);
      return false;
    }
    grid[axis] = static_cast<int32_t>(size);
  }
  return true;
}

/// Runs Python's signal handlers from inside a launch, which has released the GIL.
int checkSignals(void *thread) {
  // They run only on the main thread. Any other that asked for the GIL while the interpreter exits
  // would be ended on the spot, with the launch's state on its stack.
  if (syscall(SYS_gettid) != getpid())
    return 0;
  PyEval_RestoreThread(static_cast<PyThreadState *>(thread));
  int raised = PyErr_CheckSignals();
  PyEval_SaveThread();
  return raised;
}

bool record(PyObject *function, const int32_t *grid, const uint64_t *slots, Py_ssize_t count) {
  Owned entry{Py_BuildValue("Oiiiy#", function, grid[0], grid[1], grid[2], slots,
                            count * Py_ssize_t(sizeof *slots))};
  return entry && PyList_Append(journal(), entry.get()) == 0;
}

/// `plan` is the tuple of `bind`'s arguments.
PyObject *launch(PyObject *plan, PyObject *const *arguments, Py_ssize_t given) {
  char *codes = nullptr;
  Py_ssize_t count = 0;
  PyBytes_AsStringAndSize(PyTuple_GetItem(plan, 0), &codes, &count);
  if (given != LeadingCount + count)
    return PyErr_Format(PyExc_TypeError, "the kernel takes %zd arguments, but got %zd", count,
                        given - LeadingCount);
  int32_t grid[3];
  auto *kernel =
      static_cast<tw_kernel *>(PyCapsule_GetPointer(arguments[Function], kKernelCapsule));
  if (!kernel || !readGrid(arguments + Grid, grid))
    return nullptr;

  auto *slots = static_cast<uint64_t *>(alloca((count + 1) * sizeof(uint64_t)));
  Py_ssize_t used = 0;
  for (Py_ssize_t index = 0; index < count; ++index) {
    if (codes[index] == 'x')
      continue;
    PyObject *argument = arguments[LeadingCount + index];
    tilewright::runtime::FloatMode roundsToNearest;
    slots[used++] = pack(codes[index], argument);
    if (PyErr_Occurred())
      return rejectArgument(PyTuple_GetItem(plan, 1), index, argument);
  }
  if (journal() && !record(arguments[Function], grid, slots, used))
    return nullptr;

  if (!callHook(arguments[EnterHook], arguments[LaunchMetadata]))
    return nullptr;
  PyThreadState *thread = PyEval_SaveThread();
  const char *failure = tw_kernel_launch(kernel, grid, slots, checkSignals, thread);
  PyEval_RestoreThread(thread);
  if (failure)
    return PyErr_Occurred() ? nullptr : raiseFailure(failure);
  if (!callHook(arguments[ExitHook], arguments[LaunchMetadata]))
    return nullptr;
  return Py_NewRef(Py_None);
}

PyObject *bind(PyObject *, PyObject *plan) {
  PyObject *codes = nullptr, *reject = nullptr;
  if (!PyArg_ParseTuple(plan, "SO", &codes, &reject))
    return nullptr;
  if (PyBytes_Size(codes) > kMostArguments)
    return PyErr_Format(PyExc_ValueError, "a kernel takes at most %zd arguments", kMostArguments);
  return closure<launch>(plan);
}

PyObject *load(PyObject *, PyObject *object) {
  char *bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(object, &bytes, &size) != 0)
    return nullptr;
  tw_result *error = nullptr;
  tw_kernel *kernel = tw_kernel_load(bytes, size, &error);
  if (!kernel) {
    raiseFailure(tw_result_error(error));
    tw_result_free(error);
    return nullptr;
  }
  return PyCapsule_New(kernel, kKernelCapsule, [](PyObject *capsule) {
    tw_kernel_free(static_cast<tw_kernel *>(PyCapsule_GetPointer(capsule, kKernelCapsule)));
  });
}

PyObject *setJournal(PyObject *, PyObject *list) {
  PyObject *previous = journal(), *next = list == Py_None ? nullptr : list;
  if (!Journal::set(next))
    return PyErr_NoMemory();
  Py_XINCREF(next);
  return previous ? previous : Py_NewRef(Py_None);
}

PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, nullptr},
                         {"load", load, METH_O, nullptr},
                         {"set_journal", setJournal, METH_O, nullptr},
                         {}};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_launcher", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

} // namespace

PyMODINIT_FUNC PyInit__launcher() {
  Owned errors{PyImport_ImportModule("tilewright.errors")};
  kernelError = errors ? PyObject_GetAttrString(errors.get(), "KernelError") : nullptr;
  kernelMemoryError =
      kernelError ? PyObject_GetAttrString(errors.get(), "KernelMemoryError") : nullptr;
  return kernelMemoryError ? PyModule_Create(&definition) : nullptr;
}
