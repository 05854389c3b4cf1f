// Another tool, which stands before the runtime's launch and finds it with RTLD_NEXT.
#include "offload.h"
#include <dlfcn.h>

// No launch has more arguments.
typedef struct { long words[6]; } OnStack;
typedef long Launch(long, long, long, long, long, long, OnStack);

static int launches;

Launch wrap __asm__(LAUNCH_SYMBOL);
long wrap(long a, long b, long c, long d, long e, long f, OnStack rest) {
  long status = ((Launch *)dlsym(RTLD_NEXT, LAUNCH_SYMBOL))(a, b, c, d, e, f, rest);
  return printf("launch %d\n", ++launches), status;
}
