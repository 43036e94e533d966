#include "KernelAbi.h"

#include <cstring>
#include <mutex>
#include <set>
#include <string>

/// A launch's message must outlive the launch. A kernel has only so many different ones.
static const char *keep(std::string message) {
  static std::mutex lock;
  static std::set<std::string> kept;
  std::scoped_lock guard(lock);
  return kept.insert(std::move(message)).first->c_str();
}

void tw_runtime_fail_with(tilewright::runtime::Launch *launch, const char *lines,
                          const int32_t *numbers) {
  std::string message;
  for (; *lines; lines += std::strlen(lines) + 1, ++numbers) {
    if (*numbers < 0)
      continue;
    std::string line = lines;
    if (size_t gap = line.rfind("{}"); gap != std::string::npos)
      line.replace(gap, 2, std::to_string(*numbers));
    message += (message.empty() ? "" : "\n") + line;
  }
  tw_runtime_fail(launch, keep(std::move(message)));
}
