/* A STAND-IN for ib_write_bw, ib_read_bw and ib_write_lat. It moves no RDMA data and invents its figures.
 * It is real in its control connection, its duration and the layout of its output.
 * A client logs itself in STARTED, and does not finish while the file HOLD<tool> exists. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STARTED "/run/node/started"
#define HOLD "/run/cluster/hold-"
#define RULE "---------------------------------------------------------------------------------------\n"

static const char *tool, *device = "mlx5_0";
static int port = 18515, seconds, size = 65536, queue_pairs = 1;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void parse(int argc, char **argv) {
    static const struct option names[] = {
        {"report_gbits", 0, 0, 'F'}, {"help", 0, 0, 'h'}, {"version", 0, 0, 'V'}, {0}};
    for (int flag; (flag = getopt_long(argc, argv, "d:p:D:s:q:i:n:F", names, 0)) != -1;) {
        if (flag == 'd') device = optarg;
        if (flag == 'p') port = atoi(optarg);
        if (flag == 'D') seconds = atoi(optarg);
        if (flag == 's') size = atoi(optarg);
        if (flag == 'q') queue_pairs = atoi(optarg);
        if (flag == 'V') puts("Version: 6.23");
        if (flag == 'h') puts("Options:\n  -d, --ib-dev=<dev>\n  -D, --duration\n      --report_gbits");
        if (strchr("hV?", flag)) exit(1);
    }
}

static int meet(const char *server) {
    struct sockaddr_in address = {AF_INET, htons(port)};
    int own = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    if (server) {
        address.sin_addr.s_addr = inet_addr(server);
        if (connect(own, (void *)&address, sizeof address) == 0) return own;
        fprintf(stderr, "Couldn't connect to %s:%d\n", server, port);
    } else {
        setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
        if (bind(own, (void *)&address, sizeof address) == 0 && listen(own, 1) == 0) {
            int peer = accept(own, 0, 0);
            close(own);
            return peer;
        }
        fprintf(stderr, "Couldn't listen to port %d\n", port);
    }
    fail("Unable to init the socket connection");
    return -1;
}

static int swap(int peer, int ours) {
    int theirs;
    if (send(peer, &ours, sizeof ours, MSG_NOSIGNAL) < 0 ||
        recv(peer, &theirs, sizeof theirs, MSG_WAITALL) != sizeof theirs)
        fail(" Failed to exchange data between server and clients");
    return theirs;
}

static void take_time(void) {
    char hold[256];
    FILE *log = fopen(STARTED, "a");
    if (log) fprintf(log, "%s\n", tool), fclose(log);
    sleep(seconds);
    snprintf(hold, sizeof hold, HOLD "%s", tool);
    while (access(hold, F_OK) == 0) usleep(50000);
}

int main(int argc, char **argv) {
    tool = basename(argv[0]);
    parse(argc, argv);
    const char *server = argv[optind];
    int latency = strstr(tool, "_lat") != 0, peer = meet(server);
    unsigned short qpn;
    if (getentropy(&qpn, sizeof qpn)) fail("no entropy");
    int remote_qpn = swap(peer, qpn);

    printf(RULE "                    RDMA_%s %s Test\n", strstr(tool, "read") ? "Read" : "Write",
           latency ? "Latency" : "BW");
    printf(" Dual-port       : OFF\t\tDevice         : %s\n Number of qps   : %d\t\tTransport type : IB\n"
           " Connection type : RC\t\tUsing SRQ      : OFF\n Mtu             : 4096[B]\n"
           " Link type       : IB\n rdma_cm QPs\t : OFF\n Data ex. method : Ethernet\n" RULE,
           device, queue_pairs);
    printf(" local address: LID 0x01 QPN 0x%04x PSN 0x000001\n", qpn);
    printf(" remote address: LID 0x01 QPN 0x%04x PSN 0x000001\n" RULE, remote_qpn);
    if (server) take_time();
    swap(peer, 0);
    if (latency)
        printf(" #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
               "t_stdev[usec]   99%% percentile[usec]   99.9%% percentile[usec] \n"
               " %d       10000          1.90           4.10         2.00     \t       2.00        \t"
               "0.05   \t\t2.20    \t\t3.10   \n" RULE, size);
    else
        printf(" #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
               " %d    46000            0.00               390.00 \t\t   0.046492\n" RULE, size);
}
