#pragma once

#include <string>

namespace tilewright {

/// The address of a function that a kernel may call, or null.
void *findKernelSymbol(const std::string &name);

} // namespace tilewright
