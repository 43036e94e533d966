#include "KernelAbi.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

/// A launch's message must outlive the launch. A kernel has only so many different ones.
/// Takes over `text`, which comes from `malloc`. Gives null if memory runs out.
static const char *keep(char *text) {
  struct Kept {
    const char *text;
    Kept *older;
  };
  static std::atomic<Kept *> newest = nullptr;

  Kept *kept = newest.load();
  while (kept && std::strcmp(kept->text, text) != 0)
    kept = kept->older;
  auto *added = kept ? nullptr : static_cast<Kept *>(std::malloc(sizeof(Kept)));
  if (!added) {
    std::free(text);
    return kept ? kept->text : nullptr;
  }
  *added = {text, newest.load()};
  while (!newest.compare_exchange_weak(added->older, added)) {
  }
  return text;
}

/// The text that `tw_runtime_fail_with` describes, from `malloc`, or null.
static char *compose(const char *lines, const int32_t *numbers) {
  char *text = nullptr;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  if (!stream)
    return nullptr;
  for (const char *separator = ""; *lines; lines += std::strlen(lines) + 1, ++numbers) {
    if (*numbers < 0)
      continue;
    size_t gap = std::string_view(lines).rfind("{}");
    if (gap == std::string_view::npos)
      std::fprintf(stream, "%s%s", separator, lines);
    else
      std::fprintf(stream, "%s%.*s%d%s", separator, int(gap), lines, *numbers, lines + gap + 2);
    separator = "\n";
  }
  std::fclose(stream);
  return text;
}

void tw_runtime_fail_with(tilewright::runtime::Launch *launch, const char *lines,
                          const int32_t *numbers) {
  char *text = compose(lines, numbers);
  const char *message = text ? keep(text) : nullptr;
  tw_runtime_fail(launch, message ? message : lines);
}
