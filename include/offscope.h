/* Names a program's phases for offscope. There is no library to link, and without offscope these do nothing.
 *
 *     offscope_push("solve");
 *     ...
 *     offscope_pop();
 *
 * For host code in C99 or C++. Before glibc 2.34, link with -ldl. */
#ifndef OFFSCOPE_H
#define OFFSCOPE_H

#include <dlfcn.h>
#include <string.h>

static inline void offscope_phase_(int action, const char *name) {
  static void *address;
  static int is_sought;
  void (*function)(int, const char *);
  void *found;
  if (!__atomic_load_n(&is_sought, __ATOMIC_ACQUIRE)) {
    /* A null handle is RTLD_DEFAULT, which has that name only under _GNU_SOURCE. */
    found = dlsym(NULL, "offscope_phase");
    if (!found) dlerror();
    __atomic_store_n(&address, found, __ATOMIC_RELAXED);
    __atomic_store_n(&is_sought, 1, __ATOMIC_RELEASE);
  }
  found = __atomic_load_n(&address, __ATOMIC_RELAXED);
  memcpy(&function, &found, sizeof function);
  if (function) function(action, name);
}

/* Opens a range on this thread. The name is copied. */
static inline void offscope_push(const char *name) { offscope_phase_(1, name); }

/* Closes the one that this thread opened last. */
static inline void offscope_pop(void) { offscope_phase_(2, NULL); }

/* These stop and restart recording in the whole process. They do not nest. */
static inline void offscope_pause(void) { offscope_phase_(3, NULL); }
static inline void offscope_resume(void) { offscope_phase_(4, NULL); }

#ifdef __cplusplus
/* A range that lasts to the end of its scope. */
struct offscope_range {
  explicit offscope_range(const char *name) { offscope_push(name); }
  ~offscope_range() { offscope_pop(); }
  offscope_range(const offscope_range &) = delete;
  offscope_range &operator=(const offscope_range &) = delete;
};
#endif

#endif
