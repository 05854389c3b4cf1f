#pragma omp requires unified_shared_memory

int main(void) {
  int data[256] = {0};
#pragma omp target
  data[0] = 1;
}
