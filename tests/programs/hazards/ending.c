// ending HOW KERNELS: offloads, and then ends that way.
#include "offload.h"
#include <signal.h>
#include <string.h>

static void raise_again(int number) { signal(number, SIG_DFL), raise(number); }

int main(int argc, char **argv) {
  offload(atoi(argv[2]));
  if (!strcmp(argv[1], "kill")) raise(SIGKILL);
  if (!strcmp(argv[1], "term")) raise(SIGTERM);
  if (!strcmp(argv[1], "abort")) abort();
  if (!strcmp(argv[1], "interrupt")) signal(SIGINT, raise_again), raise(SIGINT);
  if (!strcmp(argv[1], "never")) pause();
  if (!strcmp(argv[1], "_exit")) _exit(7);
  if (!strcmp(argv[1], "exec")) execl("/bin/sh", "sh", "-c", "exit 5", NULL);
  if (!strcmp(argv[1], "again")) execl(argv[0], argv[0], "return", "3", NULL);
  return 4;
}
