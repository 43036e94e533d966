// How the Python launcher holds a checker. These are no part of the C API.

#include "Check/Checker.h"
#include "tilewright/tilewright.h"

using namespace tilewright::check;

extern "C" {

TW_API Checker *tw_checker_new(const Argument *arguments, size_t count) {
  return new Checker({arguments, count});
}

TW_API const char *tw_checker_report(const Checker *checker) { return checker->report().c_str(); }

TW_API void tw_checker_free(Checker *checker) { delete checker; }
}
