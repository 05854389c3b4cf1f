// A test double of libroctx64, whose answers tell that it was called.
#include <stdint.h>

static int depth = 40;
static uint64_t last = 1000;

int roctxRangePushA(const char *name) { return depth++; }
int roctxRangePop(void) { return --depth; }
uint64_t roctxRangeStartA(const char *name) { return ++last; }
void roctxRangeStop(uint64_t id) { depth += id == last; }
