/* A STAND-IN for NVIDIA's libraries on a node whose driver hangs. The first real call logs itself,
 * and then never returns or heeds SIGTERM. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int hang(void) {
    signal(SIGTERM, SIG_IGN);
    FILE *log = fopen("/run/node/started", "a");
    fputs("driver\n", log);
    fclose(log);
    for (;;) pause();
}

int cuInit(unsigned flags) { return hang(); }
int nvmlInit_v2(void) { return hang(); }
int ncclGetVersion(int *version) { *version = 22803; return 0; }
int ncclGetUniqueId(char *id) { memset(id, 1, 128); return 0; }
const char *ncclGetErrorString(int code) { return "stand-in"; }
const char *ncclGetLastError(void *communicator) { return ""; }
