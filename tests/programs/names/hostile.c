// Its kernel and range have a name that would act on a terminal or a spreadsheet. No variable can have one,
// so the test writes it into the binary.
#include <offscope.h>

#define NAME "=\033[2J\302\233\342\200\256\"',\177"

void kernel(void) __asm__(NAME);

__attribute__((noinline)) void kernel(void) {
  int a_name_to_write_over[64] = {0};
  for (int step = 0; step < 20; step++) {
#pragma omp target map(to: a_name_to_write_over)
    (void)*(volatile int *)a_name_to_write_over;
  }
}

int main(void) {
  offscope_push(NAME "\n\377");
  kernel();
  offscope_pop();
}
