#pragma once

#include "mlir/Pass/Pass.h"

namespace tilewright {

/// The pass that TableGen declared as `Base`, if all that it does is to call `function` on its
/// operation. Define it with `template struct PassOf<impl::NameBase, function>;`.
template <template <typename> class Base, auto function>
struct PassOf : Base<PassOf<Base, function>> {
  void runOnOperation() override {
    if constexpr (!std::is_same_v<decltype(function(this->getOperation())), mlir::LogicalResult>)
      function(this->getOperation());
    else if (mlir::failed(function(this->getOperation())))
      this->signalPassFailure();
  }
};

} // namespace tilewright
