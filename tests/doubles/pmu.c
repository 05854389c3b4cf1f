// A test double of a processor's counters, for machines that have none. It stands in front of the
// C library's syscall(), and opens the task clock in place of each hardware event.
//
// Of a group that is read, event number k counts k + 1 for each nanosecond in which it ran.
//   DOUBLE_PMU_COUNTERS   how many hardware events fit a group
//   DOUBLE_PMU_SHARE      a group runs for one part in so many of its time, as under multiplexing
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

// Of the group that this thread opened last.
static __thread int hardware_events;

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  static long (*next)(long, ...);
  if (!next) next = dlsym(RTLD_NEXT, "syscall");
  if (number == SYS_perf_event_open) {
    struct perf_event_attr attributes = *(struct perf_event_attr *)a;
    if ((int)d == -1) hardware_events = 0;
    if (attributes.type != PERF_TYPE_SOFTWARE) {
      if (attributes.type != PERF_TYPE_HARDWARE) return errno = ENOENT, -1;
      if (++hardware_events > atoi(getenv("DOUBLE_PMU_COUNTERS"))) return errno = EINVAL, -1;
      attributes.type = PERF_TYPE_SOFTWARE, attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    }
    return next(number, &attributes, b, c, d, e);
  }
  long result = next(number, a, b, c, d, e, f), id;
  if (number == SYS_read && result > 0 && ioctl(a, PERF_EVENT_IOC_ID, &id) == 0) {
    struct { unsigned long count, enabled, running, values[]; } *group = (void *)b;
    group->running = group->enabled / atoi(getenv("DOUBLE_PMU_SHARE"));
    for (int k = 0; k < hardware_events; k++) group->values[k] = (k + 1) * group->running;
  }
  return result;
}
