#include "Analysis/Places.h"

using namespace mlir;

namespace tilewright {

static void collectLines(Location location, SmallVector<FileLineColLoc> &lines) {
  if (auto call = location->findInstanceOf<CallSiteLoc>()) {
    collectLines(call.getCallee(), lines);
    collectLines(call.getCaller(), lines);
  } else if (auto line = location->findInstanceOf<FileLineColLoc>()) {
    lines.push_back(line);
  }
}

SmallVector<FileLineColLoc> userLines(Location location) {
  SmallVector<FileLineColLoc> lines;
  collectLines(location, lines);
  auto *first = llvm::find_if(lines, [](FileLineColLoc line) {
    return !line.getFilename().strref().contains("/triton/language/");
  });
  if (first != lines.end())
    lines.erase(lines.begin(), first);
  return lines;
}

FileLineColLoc userLine(Location location) {
  SmallVector<FileLineColLoc> lines = userLines(location);
  return lines.empty() ? FileLineColLoc() : lines.front();
}

std::string fileAndLine(FileLineColLoc line) {
  return (line.getFilename().getValue() + ":" + Twine(line.getLine())).str();
}

std::string atLineOf(Operation *op, const Twine &message) {
  FileLineColLoc line = userLine(op->getLoc());
  return ((line ? fileAndLine(line) + ": " : "") + message).str();
}

} // namespace tilewright
