// Maps an array both ways in each step, and no kernel changes it.
int main(void) {
  static double data[50000] = {1};
  for (int step = 0; step < 5; step++) {
#pragma omp target map(tofrom: data) // @step
    data[0] *= 1;
  }
}
