// Launches a plain GPU kernel through CUDA's driver. Whatever goes wrong here, nothing has been
// launched, so Triton's launcher gets the call and raises its own error.

#include "Dispatch/Dispatch.h"

#include <bit>
#include <climits>
#include <cstring>
#include <string>

namespace tilewright::python {

namespace {

// These mirror cuda.h.
struct LaunchConfig {
  uint32_t grid[3], block[3], sharedBytes;
  void *stream;
  void *attributes;
  uint32_t attributeCount;
};
struct EdgeData {
  uint8_t fromPort, toPort, type, reserved[5];
};
constexpr int kDevicePointer = 3, kIsCapturing = 1, kReplaceDependencies = 1;
constexpr EdgeData kAfterLaunchOfAllBlocks{2, 0, 1, {}};

/// In the order of `_cuda.FUNCTIONS`. Each returns 0 on success.
struct Driver {
  int (*launch)(const LaunchConfig *, void *function, void **parameters, void **extra);
  int (*pointerAttribute)(void *result, int attribute, uint64_t pointer);
  int (*captureInfo)(void *stream, int *status, uint64_t *id, void **graph, void *const **nodes,
                     const EdgeData **edges, size_t *count);
  int (*setDependencies)(void *stream, void **nodes, const EdgeData *, size_t count, unsigned);
};

struct Kernel {
  Owned stock;
  std::string codes;
  uint32_t threads, sharedBytes;
  int waits;
  Driver driver;
};

/// The node on which the next one of a stream's graph will depend, if there is exactly one.
struct Predecessor {
  uint64_t capture = 0;
  void *node = nullptr;
  bool operator==(const Predecessor &) const = default;
};

} // namespace

constexpr size_t kMostParameters = 256, kScratchPointers = 2;

static std::optional<uint64_t> deviceAddressOf(PyObject *value, const Driver &driver) {
  if (value == Py_None || PyLong_Check(value))
    return value == Py_None ? 0 : PyLong_AsUnsignedLongLong(value);
  Owned pointer = callMethod<"data_ptr">(value);
  uint64_t address = pointer ? PyLong_AsUnsignedLong(pointer.get()) : 0;
  // The driver is slower to ask. A view of a storage that was freed has only its offset left.
  if (address == 0 || (address > UINT32_MAX && attribute<"is_cuda">(value).get() == Py_True))
    return address;
  if (!dropError() || driver.pointerAttribute(&address, kDevicePointer, address) != 0)
    return std::nullopt;
  return address;
}

/// May also leave an error.
static std::optional<uint64_t> pack(char code, PyObject *value, const Driver &driver) {
  if (code == 'P')
    return deviceAddressOf(value, driver);
  if (code == 'f')
    return std::bit_cast<uint32_t>(static_cast<float>(PyFloat_AsDouble(value)));
  if (code == 'd')
    return std::bit_cast<uint64_t>(PyFloat_AsDouble(value));
  long long number = PyLong_AsLongLong(value);
  bool fits = code == 'q' ||
              (code == 'i' ? number == static_cast<int32_t>(number) : number == 0 || number == 1);
  return fits ? std::optional<uint64_t>(number) : std::nullopt;
}

static Predecessor predecessorIn(void *stream, const Driver &driver) {
  int status = 0;
  uint64_t capture = 0;
  void *const *nodes = nullptr;
  const EdgeData *edges = nullptr;
  size_t count = 0;
  if (driver.captureInfo(stream, &status, &capture, nullptr, &nodes, &edges, &count) != 0 ||
      status != kIsCapturing)
    return {};
  return {capture, count == 1 ? nodes[0] : nullptr};
}

/// In a graph, a kernel that waits for its predecessor may start once that one has. That is set on
/// the edge between two such kernels, so no other node can tell.
static bool start(const Kernel &kernel, const LaunchConfig &config, void *function,
                  void **parameters) {
  static thread_local Predecessor lastThatWaits;
  const Driver &driver = kernel.driver;
  // The default stream cannot be captured.
  Predecessor before =
      kernel.waits && config.stream ? predecessorIn(config.stream, driver) : Predecessor{};
  if (before.node && before == lastThatWaits)
    driver.setDependencies(config.stream, &before.node, &kAfterLaunchOfAllBlocks, 1,
                           kReplaceDependencies);
  if (driver.launch(&config, function, parameters, nullptr) != 0)
    return false;
  if (before.capture)
    lastThatWaits = predecessorIn(config.stream, driver);
  return true;
}

static bool launchDirectly(const Kernel &kernel, Objects given) {
  if (given.size() != LeadingCount + kernel.codes.size() || !isIdle(given[EnterHook]) ||
      !isIdle(given[ExitHook]))
    return false;
  LaunchConfig config{{}, {kernel.threads, 1, 1}, kernel.sharedBytes, nullptr, nullptr, 0};
  for (int axis = 0; axis < 3; ++axis) {
    long size = PyLong_AsLong(given[Grid + axis]);
    if (size < 1 || size > INT32_MAX)
      return false;
    config.grid[axis] = size;
  }
  uint64_t slots[kMostParameters + kScratchPointers];
  void *parameters[kMostParameters + kScratchPointers];
  size_t count = 0;
  auto append = [&](uint64_t bits) {
    slots[count] = bits;
    parameters[count] = &slots[count];
    ++count;
  };
  for (size_t index = 0; index < kernel.codes.size(); ++index) {
    if (kernel.codes[index] == 'x')
      continue;
    auto bits = pack(kernel.codes[index], given[LeadingCount + index], kernel.driver);
    if (!bits || PyErr_Occurred())
      return false;
    append(*bits);
  }
  for (size_t scratch = 0; scratch < kScratchPointers; ++scratch)
    append(0);
  config.stream = PyLong_AsVoidPtr(given[Stream]);
  void *function = PyErr_Occurred() ? nullptr : PyLong_AsVoidPtr(given[Function]);
  if (!function)
    return false;
  PyThreadState *thread = PyEval_SaveThread();
  bool isLaunched = start(kernel, config, function, parameters);
  PyEval_RestoreThread(thread);
  return isLaunched;
}

static PyObject *launchOnCuda(PyObject *capsule, PyObject *const *arguments, Py_ssize_t count) {
  const Kernel &kernel = contentsOf<Kernel>(capsule);
  Objects given(arguments, count);
  if (launchDirectly(kernel, given))
    return Py_NewRef(Py_None);
  return dropError() ? callWith(kernel.stock.get(), given) : nullptr;
}

PyObject *bindCuda(PyObject *, PyObject *given) {
  PyObject *stock = nullptr;
  const char *codes = nullptr, *functions = nullptr;
  Py_ssize_t size = 0;
  Kernel kernel{};
  if (!PyArg_ParseTuple(given, "OsIIpy#", &stock, &codes, &kernel.threads, &kernel.sharedBytes,
                        &kernel.waits, &functions, &size))
    return nullptr;
  kernel.codes = codes;
  if (kernel.codes.size() > kMostParameters || size != sizeof(Driver))
    return Py_NewRef(stock);
  kernel.stock.reset(Py_NewRef(stock));
  std::memcpy(&kernel.driver, functions, size);
  return closure<launchOnCuda>(capsuleOf(std::move(kernel)).get());
}

} // namespace tilewright::python
