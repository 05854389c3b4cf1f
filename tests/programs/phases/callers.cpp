#include "forall.hpp"
#include <offscope.h>

static volatile int steps;

__attribute__((noinline)) static void smooth() {
  forall(8, [](int) {}); // @smooth
  steps = steps + 1;
}

int main() {
  offscope_range all("all");
  for (int step = 0; step < 3; step++) smooth(); // @thrice
  smooth(); // @once
  forall(8, [](int) {}); // @direct
  return steps != 4;
}
