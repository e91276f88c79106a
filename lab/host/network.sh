# The switches: a bridge for management and one for each rail, with a tap for each guest port.

add_tap() {
    local tap=$1 bridge=$2 mtu=$3
    [[ -e /sys/class/net/$bridge ]] || ip link add name "$bridge" up type bridge
    ip tuntap add dev "$tap" mode tap vnet_hdr
    ip link set dev "$tap" mtu "$mtu" master "$bridge" up
}

# Unshaped, Soft-RoCE runs as fast as the spare CPU allows, which varies twofold from run to run.
# A line rate below that makes bandwidth repeatable. The queues are long because RoCE expects no loss.
set_line_rate() {
    local tap=$1 mtu=$2 mbps=$3 device
    # Only leaving traffic can be queued, so the guest's frames make a detour through a second device.
    ip link add name "from-$tap" mtu "$mtu" up type ifb
    tc qdisc add dev "$tap" ingress
    tc filter add dev "$tap" ingress protocol ip u32 match u32 0 0 action mirred egress redirect dev "from-$tap"
    for device in "$tap" "from-$tap"; do
        tc qdisc add dev "$device" root tbf rate "${mbps}mbit" burst 128k limit 16m
    done
}

make_network() {
    # Both mounts are private. sysfs shows the devices of the namespace that mounted it.
    mount -t sysfs sysfs /sys
    cat "$state/hosts" /etc/hosts >"$state/controller-hosts"
    mount --bind "$state/controller-hosts" /etc/hosts
    ip link set lo up

    local node bridge port mtu mbps
    for node in "${NODES[@]}"; do
        add_tap "mgmt-$node" management 1500
        while IFS=, read -r _ _ _ _ bridge _ port mtu mbps; do
            add_tap "$port" "$bridge" "$mtu"
            set_line_rate "$port" "$mtu" "$mbps"
        done < <(wiring "$node")
    done
    ip address add "$MANAGEMENT.1/24" dev management
}

# A bridge forwards no LLDP, so a guest's only neighbour is this daemon, which names each port after its tap.
start_leaf() {
    local switch
    IFS=, read -r _ _ _ _ _ switch _ < <(wiring "${NODES[0]}")
    { echo "configure system hostname $switch"; cat "$lab/image/files/etc/lldpd.d/lab.conf"; } >"$state/leaf.conf"
    # lldpd drops root before it reads its configuration.
    chmod 711 "$state"
    # Two labs must not share its files in /run. It also sheds the signal that would end it with this
    # script, so it lives in a PID namespace that ends with the shell around it.
    start leaf unshare --mount --pid --kill-child \
        sh -c 'mount -t tmpfs tmpfs /run && lldpd -d -I "swp*" -O "$0"; exit' "$state/leaf.conf"
}
