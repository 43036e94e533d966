#include "Transforms/SplitDescriptors.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tilewright {

static void replaceByFields(BlockArgument descriptor, TypeRange types) {
  Block *block = descriptor.getOwner();
  Location loc = descriptor.getLoc();
  unsigned number = descriptor.getArgNumber();
  for (BlockOperand &edge : block->getUses()) {
    auto branch = cast<BranchOpInterface>(edge.getOwner());
    OpBuilder b(branch);
    SuccessorOperands passed = branch.getSuccessorOperands(edge.getOperandNumber());
    passed.append(UnrealizedConversionCastOp::create(b, loc, types, passed[number]).getResults());
    passed.erase(number);
  }
  auto b = OpBuilder::atBlockBegin(block);
  auto fields =
      llvm::map_to_vector(types, [&](Type type) -> Value { return block->addArgument(type, loc); });
  descriptor.replaceAllUsesWith(
      UnrealizedConversionCastOp::create(b, loc, descriptor.getType(), fields).getResult(0));
  block->eraseArgument(number);
}

void splitDescriptorArguments(Operation *function) {
  // The fields differ between versions of Triton, so the casts tell what they are.
  DenseMap<Type, SmallVector<Type>> fieldsOf;
  function->walk([&](UnrealizedConversionCastOp cast) {
    if (cast.getNumResults() == 1 && cast.getNumOperands() > 1)
      fieldsOf[cast.getType(0)] = llvm::to_vector(cast.getOperandTypes());
  });
  if (fieldsOf.empty())
    return;

  SmallVector<BlockArgument> descriptors;
  function->walk([&](Block *block) {
    if (!block->isEntryBlock() && llvm::all_of(block->getUsers(), llvm::IsaPred<BranchOpInterface>))
      for (BlockArgument argument : block->getArguments())
        if (fieldsOf.contains(argument.getType()))
          descriptors.push_back(argument);
  });
  for (BlockArgument descriptor : descriptors)
    replaceByFields(descriptor, fieldsOf[descriptor.getType()]);

  SmallVector<UnrealizedConversionCastOp> casts;
  function->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
}

} // namespace tilewright
