"""The system's own reasons for a refusal, which any tool may quote in its message."""

from railcheck.tools.signatures.signature import setup

SIGNATURES = (
    setup(r"No space left on device", "shm-too-small", "A file system is full; for NCCL, /dev/shm."),
    setup(
        r"Too many open files|system limit exceeded on number of",
        "open-files-limit",
        "The process may not open more files or sockets.",
    ),
    setup(
        r"oom[-_]kill|OOMKilled|Out Of Memory|Out of memory: Kill",
        "host-memory-full",
        "The kernel killed a process for lack of memory.",
    ),
    setup(
        r"Signal: Bus error|signal 7 \(Bus error|Bus error \(core|: Bus error",
        "shm-too-small",
        "A process touched memory that is not there, as when /dev/shm is full.",
    ),
    setup(
        r"Address already in use|EADDRINUSE",
        "launcher-failed",
        "A TCP port is taken, usually by a leftover process.",
    ),
)
