// The same phases through each interface. Kernels: 1 outside, and in "run" 1 + 3 × (2 in "solve" + 1 in "report").
#include <offscope.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined NVTX
#include <nvtx3/nvToolsExt.h>
#define PUSH(name) printf("%d\n", nvtxRangePushA(name))
#define POP() nvtxRangePop()
#define START(name) nvtxRangeStartW(L##name)
#define STOP(id) nvtxRangeEnd(id)
#elif defined ROCTX
int roctxRangePushA(const char *), roctxRangePop(void);
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t);
#define PUSH(name) printf("%d\n", roctxRangePushA(name))
#define POP() printf("%d\n", roctxRangePop())
#define START(name) roctxRangeStartA(name)
#define STOP(id) roctxRangeStop(id)
#else
#define PUSH(name) offscope_push(name)
#define POP() offscope_pop()
#endif

static int values[100];

static void *launch(void *unused) {
#pragma omp target map(tofrom: values)
  values[0]++;
  return NULL;
}

#ifdef START
static void *stop(void *id) { return STOP(*(uint64_t *)id), NULL; }
#endif

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  pthread_t thread;
  POP();
  PUSH("read \033[31minput"), usleep(1000), POP();
  if (!strcmp(mode, "idle")) return 0;
  launch(NULL);
  PUSH("run");
  pthread_create(&thread, NULL, launch, NULL), pthread_join(thread, NULL);
  for (int step = 0; step < 3; step++) {
    PUSH("solve"), launch(NULL), launch(NULL), POP();
#ifdef START
    uint64_t id = START("report");
    launch(NULL), usleep(20000);
    pthread_create(&thread, NULL, stop, &id), pthread_join(thread, NULL);
#else
    PUSH("report"), launch(NULL), usleep(20000), POP();
#endif
  }
#ifdef NVTX
  if (!strcmp(mode, "domains")) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t named = {NVTX_VERSION, sizeof named, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    named.message.registered = nvtxDomainRegisterStringA(domain, "call");
    nvtxDomainRangePushEx(domain, &named), launch(NULL), POP(), launch(NULL), nvtxDomainRangePop(domain);
  }
#endif
  if (!strcmp(mode, "deep")) {
    for (int depth = 0; depth < 1000; depth++) PUSH("deep");
    launch(NULL);
    for (int depth = 0; depth < 1000; depth++) POP();
    launch(NULL);
  }
  if (!strcmp(mode, "forks")) {
    if (!fork()) PUSH("solve"), launch(NULL), POP(), POP(), _exit(0);
    wait(NULL);
  }
  if (!strcmp(mode, "killed")) raise(SIGKILL);
}
