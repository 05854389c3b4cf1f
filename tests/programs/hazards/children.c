// Runs other programs, and leaves one in the background until the file "released" appears.
#include "offload.h"

int main(void) {
  char line[32];
  offload(2);
  FILE *pipe = popen("echo from a pipe", "r");
  fputs(fgets(line, sizeof line, pipe), stdout);
  pclose(pipe);
  return system("(while [ -d \"$PWD\" ] && [ ! -e released ]; do sleep 0.1; done) & true");
}
