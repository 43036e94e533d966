#pragma once

namespace tilewright::runtime {

/// How many processors' worth of time the process's control groups allow it, rounded up: the least
/// from its own group up to the root, in version 1 or 2. 0 if there is no limit.
long processorQuota(const char *membership = "/proc/self/cgroup",
                    const char *mounts = "/sys/fs/cgroup");

} // namespace tilewright::runtime
