// Small variables, which libgomp aligns and packs. Each of `enter data` has its own allocation, with
// padding that could hold the next.
struct parts { char unmapped[5], tag; double weights[4]; };

int main(void) {
  double first[5] = {0};
  char flag = 1;
  int second[2000] = {0};
  struct parts parts = {0};
#pragma omp target enter data map(to: first, flag, second, parts.tag, parts.weights) // @enter
#pragma omp target exit data map(release: first, flag, second, parts.tag, parts.weights)
  // The plugin frees this kernel's large stacks as the next one allocates.
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 1000; i++) {}
#pragma omp target map(tofrom: first, flag, parts.tag, parts.weights) // @region
  first[0] = flag + parts.tag + parts.weights[0];
}
