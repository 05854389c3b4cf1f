// The window is mapped one way.
#include <cstdio>
#include <vector>

static double energy(const double *window, size_t n) {
  double sum = 0;
#pragma omp target teams distribute parallel for map(to: window[0:n]) reduction(+: sum)
  for (size_t i = 0; i < n; i += 64) sum += window[i] * window[i];
  return sum;
}

int main() {
  const size_t width = 1 << 20, hop = 1 << 10, windows = 800;
  std::vector<double> signal(width + hop * windows);
  for (size_t i = 0; i < signal.size(); i++) signal[i] = i % 13;
  double total = 0;
  for (size_t k = 0; k < windows; k++) total += energy(&signal[k * hop], width);
  std::printf("%.0f\n", total);
}
