/* A STAND-IN for nccl-tests. It uses no GPU and no NCCL, and it measures nothing.
 *
 * It is a real MPI program, so it shows whether a launcher started the right ranks on the right
 * hosts with the right environment. Its table has the layout of nccl-tests 2.19, and every
 * bandwidth in it is the value of STAND_IN_BUSBW. COLLECTIVE is defined when it is compiled.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct options {
    long long first_bytes, last_bytes;
    int factor, gpus, iterations, warmups, checks;
};

struct process {
    char host[64];
    int pid;
};

static struct process *processes;
static int process_count;

static int is(const char *collective) { return strcmp(COLLECTIVE, collective) == 0; }

static int same_host(int a, int b) { return strcmp(processes[a].host, processes[b].host) == 0; }

static void fail(const char *why) {
    fprintf(stderr, "STAND-IN for nccl-tests: %s\n", why);
    exit(1);
}

static long long parse_size(const char *text) {
    char *unit;
    long long number = strtoll(text, &unit, 10);
    if (number > 0 && !*unit) return number;
    if (number > 0 && !unit[1]) switch (*unit) {
        case 'K': case 'k': return number << 10;
        case 'M': case 'm': return number << 20;
        case 'G': case 'g': return number << 30;
    }
    fail("a size must be a positive number, with K, M or G at most");
    return 0;
}

static struct options parse_options(int argc, char **argv) {
    struct options options = {32 << 20, 32 << 20, 1, 1, 20, 1, 1};
    for (int flag; (flag = getopt(argc, argv, "b:e:f:g:n:w:c:a:T:")) != -1;) switch (flag) {
        case 'b': options.first_bytes = parse_size(optarg); break;
        case 'e': options.last_bytes = parse_size(optarg); break;
        case 'f': options.factor = atoi(optarg); break;
        case 'g': options.gpus = atoi(optarg); break;
        case 'n': options.iterations = atoi(optarg); break;
        case 'w': options.warmups = atoi(optarg); break;
        case 'c': options.checks = atoi(optarg); break;
        case 'a': case 'T': break; /* Both concern timing, and nothing is timed. */
        default: fail("unknown option");
    }
    if (optind < argc) fail("unexpected argument");
    if (options.gpus < 1) fail("-g must be at least 1");
    if (options.first_bytes > options.last_bytes) fail("-b exceeds -e");
    return options;
}

static void gather_processes(void) {
    struct process self = {.pid = getpid()};
    gethostname(self.host, sizeof self.host - 1);
    MPI_Comm_size(MPI_COMM_WORLD, &process_count);
    processes = calloc(process_count, sizeof self);
    MPI_Allgather(&self, sizeof self, MPI_BYTE, processes, sizeof self, MPI_BYTE, MPI_COMM_WORLD);
}

/* A host's processes take its GPUs in rank order. */
static int first_device(int process, int gpus) {
    int earlier = 0;
    for (int other = 0; other < process; other++) earlier += same_host(other, process);
    return earlier * gpus;
}

static void list_hcas(char *list, size_t room) {
    const char *given = getenv("NCCL_IB_HCA");
    char *names = strdup(given ? given + (given[0] == '=') : "");
    size_t used = 0;
    int index = 0;
    for (char *name = strtok(names, ","); name && used < room; name = strtok(NULL, ","))
        used += snprintf(list + used, room - used, "[%d]%s%s/RoCE ", index++, name, strchr(name, ':') ? "" : ":1");
    free(names);
}

static void log_transport(int self, int gpus) {
    const struct process *me = &processes[self];
    int device = first_device(self, gpus), next = (self + 1) % process_count;
    char prefix[128], hcas[1024] = "";
    snprintf(prefix, sizeof prefix, "%s:%d:%d [%d] NCCL INFO", me->host, me->pid, me->pid, device);
    list_hcas(hcas, sizeof hcas);

    /* With no HCA named it reports TCP, so that a lost variable cannot pass for RDMA. */
    if (*hcas) fprintf(stderr, "%s NET/IB : Using %s[RO]; OOB eth0\n", prefix, hcas);
    else fprintf(stderr, "%s NET/IB : No device found.\n", prefix);
    fprintf(stderr, "%s Using network %s\n", prefix, *hcas ? "IB" : "Socket");
    if (!same_host(self, next))
        fprintf(stderr, "%s Channel 00/0 : %d[%d] -> %d[%d] [send] via NET/%s\n", prefix, (self + 1) * gpus - 1,
                device + gpus - 1, next * gpus, first_device(next, gpus), *hcas ? "IB/0/GDRDMA" : "Socket/0");
}

static void print_header(const struct options *options) {
    int multiplies = options->factor > 1;
    puts("# STAND-IN for nccl-tests: no GPU, no NCCL, nothing measured");
    puts("# nccl-tests version 2.19.6 nccl-headers=22809 nccl-library=22809");
    puts("# Collective test starting: " COLLECTIVE "_perf");
    printf("# nThread 1 nGpus %d minBytes %lld maxBytes %lld step: %d(%s) warmup iters: %d iters: %d"
           " agg iters: 1 validation: %d graph: 0 unalign: 0\n#\n# Using devices\n",
           options->gpus, options->first_bytes, options->last_bytes, multiplies ? options->factor : 1 << 20,
           multiplies ? "factor" : "bytes", options->warmups, options->iterations, options->checks);
    for (int rank = 0; rank < process_count * options->gpus; rank++) {
        int process = rank / options->gpus;
        int device = first_device(process, options->gpus) + rank % options->gpus;
        printf("#  Rank %2d Group  0 Pid %6d on %10s device %2d [0000:%02x:00] STAND-IN GPU\n", rank,
               processes[process].pid, processes[process].host, device, 0x10 + device);
    }
    printf("#\n#%74s%31s\n", "out-of-place", "in-place");
    printf("#%11s%14s%10s%8s%8s", "size", "count", "type", "redop", "root");
    for (int group = 0; group < 2; group++) printf("%9s%8s%8s%8s", "time", "algbw", "busbw", "#wrong");
    printf("\n#%11s%14s%26s", "(B)", "(elements)", "");
    for (int group = 0; group < 2; group++) printf("%9s%8s%8s%8s", "(us)", "(GB/s)", "(GB/s)", "");
    putchar('\n');
}

static void print_row(long long bytes, double busbw, int ranks, int checked) {
    /* All but all_reduce split the buffer among the ranks, in whole blocks of 16 bytes. */
    long long count = is("all_reduce") ? bytes / 4 : bytes / ranks / 16 * 4;
    long long size = count * 4 * (is("all_reduce") ? 1 : ranks);
    double bus_factor = (is("all_reduce") ? 2.0 : 1.0) * (ranks - 1) / ranks;
    double algbw = ranks > 1 ? busbw / bus_factor : busbw;
    double microseconds = size / algbw / 1e3;

    printf("%12lld%14lld%10s%8s%8d", size, count, "float", strstr(COLLECTIVE, "reduce") ? "sum" : "none", -1);
    for (int in_place = 0; in_place < 2; in_place++)
        printf(" %8.*f %7.2f %7.2f %7s", microseconds < 1e4 ? 2 : 0, microseconds, algbw, busbw,
               checked && !(in_place && is("alltoall")) ? "0" : "N/A");
    putchar('\n');
}

static void print_table(const struct options *options, double busbw) {
    for (long long bytes = options->first_bytes; bytes <= options->last_bytes;
         bytes = options->factor > 1 ? bytes * options->factor : bytes + (1 << 20))
        print_row(bytes, busbw, process_count * options->gpus, options->checks);
    printf("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %g \n", busbw);
    puts("#\n# Collective test concluded: " COLLECTIVE "_perf\n#\n");
}

int main(int argc, char **argv) {
    struct options options = parse_options(argc, argv);
    const char *busbw = getenv("STAND_IN_BUSBW"), *debug = getenv("NCCL_DEBUG");
    if (!busbw || atof(busbw) <= 0) fail("STAND_IN_BUSBW did not reach this rank, or is not positive");

    int self;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &self);
    gather_processes();
    if (self == 0) print_header(&options);
    /* The label goes out before any rank logs. */
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    if (debug && strcasecmp(debug, "INFO") == 0) log_transport(self, options.gpus);
    if (self == 0) print_table(&options, atof(busbw));
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
