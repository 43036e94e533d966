// Each pass is a thin wrapper of the function that does its work.

#include "ToLinalg/Passes.h"

using namespace mlir;

namespace tilewright {} // namespace tilewright
