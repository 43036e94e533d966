#include "GPU/Target/Work.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace tilewright::nvidia {

double Work::cost(const Prices &prices) const {
  std::array<double, 3> busy{};
  for (auto [count, price] : llvm::zip(counts, prices))
    busy[price.unit] += count * price.slots;
  // The units overlap, but not perfectly: between their maximum and their sum.
  double cubes = 0;
  for (double time : busy)
    cubes += time * time * time;
  return std::cbrt(cubes);
}

std::string Work::describe() const {
  std::string text;
  for (double count : counts)
    text += (text.empty() ? "" : " ") + std::to_string(std::llround(count));
  return text;
}

} // namespace tilewright::nvidia
