// Makes the call of GCC 16 for `target update to(iterator(i = 0:3): rows[i][0:10 * (i + 1)])`.
#include <stddef.h>

void GOMP_target_update_ext(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds,
                            unsigned flags, void **depend);

int main(void) {
  int rows[3][30] = {0};
  size_t items[] = {3, (size_t)rows[0], 40, (size_t)rows[1], 80, (size_t)rows[2], 120}, size = -1;
  void *address = items;
  unsigned short to = 0x201;
  GOMP_target_update_ext(-1, 1, &address, &size, &to, 0, NULL);
}
