// Two plugins whose code is the same, byte for byte.
#include "offload.h"

#ifdef OTHER
__attribute__((noinline)) static int other(int x) {
  STEP(x); // @other
  return x;
}
int run(int value) { return other(value); }
#else
__attribute__((noinline)) static int first(int y) {
  STEP(y); // @first
  return y;
}
int run(int value) { return first(value); }
#endif
