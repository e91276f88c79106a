"""A STAND-IN for perftest, mpirun with nccl-tests, and nvidia-smi's sampling. It runs on the nodes.

It moves no data. It prints a capture from ANSWERS, with the devices, hosts and sizes of its command line.
"""

import re
import socket
import sys
import time
from pathlib import Path

ANSWERS = Path("/run/node/answers")


def answer(name):
    return (ANSWERS / name).read_text()


def after(flag, words, default=None):
    return words[words.index(flag) + 1] if flag in words else default


def perftest(tool, words):
    port, server = int(after("-p", words)), words[-1] if words[-1].startswith("node") else None
    if server:
        connection = socket.create_connection((server, port))
    else:
        with socket.create_server(("", port)) as listener:
            connection, _ = listener.accept()
    connection.close()
    text = answer("gpudirect" if any("--use_cuda" in word for word in words) else tool)
    text = re.sub(r"(Device +: )\S+", rf"\g<1>{after('-d', words)}", text)
    text = re.sub(r"(?m)^ \d+(?= +\d+ +\d)", f" {after('-s', words)}", text)
    if server:
        text = re.sub(r"local|remote", lambda end: "local" if end[0] == "remote" else "remote", text)
    print(text, end="")


def mpirun(words):
    slots = ",".join(words[place + 1] for place, word in enumerate(words) if word == "--host")
    places = [slot.split(":") for slot in slots.replace("localhost", socket.gethostname()).split(",")]
    hosts = [host for host, count in places for _ in range(int(count))]
    program = next(Path(word).name for word in words if word.endswith("_perf"))
    scale = re.fullmatch(r"(\d+)([KMG]?)", after("-e", words))
    largest = int(scale[1]) * 1024 ** " KMG".index(scale[2] or " ")
    name = program if len(places) > 1 else f"{program}-alone"
    for line in answer(name).splitlines():
        if rank := re.match(r"#  Rank +(\d+) .* on +(\S+)", line):
            if int(rank[1]) < len(hosts):
                print(line.replace(rank[2], hosts[int(rank[1])]))
        elif not (row := re.match(r" *(\d+) +\d+ ", line)) or int(row[1]) <= largest:
            print(line)
    for host, _ in places if len(places) > 1 else ():
        print(answer("nccl-log").replace("HOST", host), end="", file=sys.stderr)


def sample(words):
    fields = words[0].partition("=")[2].replace("_throttle_", "_event_").split(",")
    names, values = (line.split(", ") for line in answer("query-gpu").splitlines())
    gpu = {
        name.partition(" [")[0]: value.removesuffix(" %") for name, value in zip(names, values, strict=True)
    }
    buses = re.findall(r"(?m)^GPU (\S+)$", answer("nvidia-smi -q"))
    while True:
        for index, bus in enumerate(buses):
            own = gpu | {"index": str(index), "pci.bus_id": bus}
            print(", ".join(own[field] for field in fields), flush=True)
        if "-lms" not in words:
            return
        time.sleep(int(after("-lms", words)) / 1000)


if __name__ == "__main__":
    tool, *words = sys.argv[1:]
    if tool == "nvidia-smi":
        sample(words)
    elif tool == "mpirun":
        mpirun(words)
    else:
        perftest(tool, words)
