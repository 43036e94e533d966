#include "Quota.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <unistd.h>

namespace tilewright::runtime {

/// Leaves alone what the file does not give as a number. No limit reads as "max" or -1.
static void readNumbers(const char *folder, const char *name, long &first, long &second) {
  char path[PATH_MAX + 32];
  std::snprintf(path, sizeof path, "%s/%s", folder, name);
  if (FILE *file = std::fopen(path, "re")) {
    (void)std::fscanf(file, "%ld %ld", &first, &second); // NOLINT(*-string-to-number-conversion)
    std::fclose(file);
  }
}

static long quotaOf(const char *folder) {
  long quota = 0, period = 0, unused = 0;
  readNumbers(folder, "cpu.max", quota, period);
  readNumbers(folder, "cpu.cfs_quota_us", quota, unused);
  readNumbers(folder, "cpu.cfs_period_us", period, unused);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

static long leastQuota(const char *mounts, const char *hierarchy, const char *group) {
  char folder[PATH_MAX];
  // A container may have one of the group's ancestors mounted as its root.
  do
    std::snprintf(folder, sizeof folder, "%s%s%s", mounts, hierarchy, group);
  while (access(folder, F_OK) != 0 && *group && (group = strchrnul(group + 1, '/')));
  long least = quotaOf(folder);
  for (char *below = folder + std::strlen(mounts) + std::strlen(hierarchy);
       char *slash = std::strrchr(below, '/');) {
    *slash = 0;
    least = std::min(least, quotaOf(folder));
  }
  return least;
}

long processorQuota(const char *membership, const char *mounts) {
  long least = std::min(leastQuota(mounts, "", ""), leastQuota(mounts, "/cpu", ""));
  if (FILE *file = std::fopen(membership, "re")) {
    // Lines such as "0::/a/b" and "3:cpu,cpuacct:/a/b".
    for (char line[PATH_MAX]; std::fgets(line, sizeof line, file);) {
      line[std::strcspn(line, "\n")] = 0;
      char *group = line;
      strsep(&group, ":");
      char *controllers = strsep(&group, ":");
      while (const char *name = group ? strsep(&controllers, ",") : nullptr)
        if (!*name || std::strcmp(name, "cpu") == 0)
          least = std::min(least, leastQuota(mounts, *name ? "/cpu" : "", group));
    }
    std::fclose(file);
  }
  return least == LONG_MAX ? 0 : least;
}

} // namespace tilewright::runtime
