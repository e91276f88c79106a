# Boots the guests.

BOOT_LIMIT_S=240
QEMU=(qemu-system-x86_64 -machine q35 -nodefaults -display none -serial stdio -no-reboot -kernel "$image/kernel")

# On some virtual machines /dev/kvm opens and then runs nothing, so a kernel has to prove it:
# given no root disk, it panics at once and QEMU exits.
pick_accelerator() {
    if grep -qwE 'vmx|svm' /proc/cpuinfo &&
        timeout 8 "${QEMU[@]}" -accel kvm -cpu host -m 256 -append panic=-1 </dev/null &>/dev/null; then
        echo kvm
    else
        echo tcg
    fi
}

start_guest() {
    local node=$1 netdev port cpu=host
    # Emulated vector instructions are slower than the plain code that they replace.
    if [[ $accelerator == tcg ]]; then cpu=qemu64,+rdrand; fi

    local nics=()
    add_nic eth0 "mgmt-$node"
    while IFS=, read -r _ _ netdev _ _ _ port _; do add_nic "$netdev" "$port"; done < <(wiring "$node")

    local extra_disk=()
    if [[ ${RAILCHECK_LAB_DISK:-} ]]; then
        extra_disk=(-drive "file=$RAILCHECK_LAB_DISK,format=raw,if=none,id=extra,readonly=on" -device virtio-blk-pci,drive=extra)
    fi

    # With norandmaps a program lands at the same addresses each time, and QEMU need not translate it again.
    TMPDIR=$state start "$node" "${QEMU[@]}" -accel "$accelerator" -cpu "$cpu" -m 1024 \
        -initrd "$image/initrd" \
        -append "root=/dev/vda rootfstype=ext4 rw init=/usr/local/sbin/lab-init console=ttyS0 quiet panic=-1
                 net.ifnames=0 mitigations=off cryptomgr.notests tsc=reliable norandmaps" \
        -drive "file=$image/disk,format=raw,if=none,id=root,snapshot=on" -device virtio-blk-pci,drive=root \
        -drive "file=$state/$node.tar,format=raw,if=none,id=identity,readonly=on" -device virtio-blk-pci,drive=identity \
        "${extra_disk[@]}" \
        -qmp "unix:$state/$node.qmp,server=on,wait=off" \
        "${nics[@]}"
}

# Appends to the caller's `nics`. Without a speed, the kernel logs a warning at every query of an rxe port.
add_nic() {
    local netdev=$1 tap=$2
    nics+=(
        -netdev "tap,id=$netdev,ifname=$tap,script=no,downscript=no"
        -device "virtio-net-pci,netdev=$netdev,mac=52:54:00:00:0${node#node}:0${netdev#eth},speed=1000,duplex=full,romfile="
    )
}

await_guest() {
    local node=$1 ssh=(ssh -F "$state/ssh_config")
    # One connection stays open, and the fixtures' commands share it.
    until (exec 3<>"/dev/tcp/$node/22") 2>/dev/null; do pause_or_give_up "$node"; done
    start "$node-ssh" "${ssh[@]}" -MN "$node"
    until [[ -S $state/$node.ssh ]]; do pause_or_give_up "$node"; done
}

# The emulated clock chip is only right to the second. Logging in is slow, so the time is read afterwards.
set_clock() (
    coproc ssh -F "$state/ssh_config" "$1" "sudo sh -c 'date; read now; date -s @\$now'"
    read -ru "${COPROC[0]}"
    date +%s.%N >&"${COPROC[1]}"
    wait
)

pause_or_give_up() {
    local pid alive=yes
    for pid in "${pids[@]}"; do kill -0 "$pid" 2>/dev/null || alive=no; done
    if [[ $alive == no ]] || ((SECONDS > BOOT_LIMIT_S)); then
        tail -n 20 "$state"/*.log >&2
        echo "lab: $1 did not come up" >&2
        exit 1
    fi
    sleep 0.2
}
