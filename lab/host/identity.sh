# What sets one lab and one guest apart from the shared image: keys, names and addresses.

make_keys() {
    ssh-keygen -q -t ed25519 -N '' -C ops -f "$state/id_ed25519"
    (umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
    echo "127.0.0.1 localhost" >"$state/hosts"

    local node
    for node in "${NODES[@]}"; do
        ssh-keygen -q -t ed25519 -N '' -C "$node" -f "$state/$node.key"
        echo "$node,$(management_address "$node") $(<"$state/$node.key.pub")" >>"$state/known_hosts"
        echo "$(management_address "$node") $node" >>"$state/hosts"
    done

    cat >"$state/ssh_config" <<EOF
User ops
IdentityFile $state/id_ed25519
IdentitiesOnly yes
UserKnownHostsFile $state/known_hosts
BatchMode yes
ControlPath $state/%h.ssh
EOF
}

# Writes the archive that a guest unpacks over its root as it boots.
pack_identity() (
    node=$1
    umask 022
    mkdir -m 700 "$state/$node"
    cd "$state/$node"
    mkdir -p etc/{lab,munge,ssh} home/ops/.ssh

    echo "$node" >etc/hostname
    cp "$state/hosts" etc/hosts
    cp "$state/munge.key" etc/munge/
    cp "$state/$node.key" etc/ssh/ssh_host_ed25519_key
    cp "$state/known_hosts" etc/ssh/ssh_known_hosts
    cp "$state/id_ed25519" home/ops/.ssh/
    cp "$state/id_ed25519.pub" home/ops/.ssh/authorized_keys
    chown -R 1000:1000 home/ops

    printf '%s\n' "link set lo up" "link set eth0 up" \
        "address add $(management_address "$node")/24 dev eth0" >etc/lab/ip.batch
    # As on most GPU servers: the same address on every node, on an interface that leads nowhere.
    printf '%s\n' "link add docker0 up type bridge" "address add 172.17.0.1/16 dev docker0" >>etc/lab/ip.batch
    while IFS=, read -r _ hca netdev address _ _ _ mtu _; do
        printf '%s\n' "link set $netdev mtu $mtu up" "address add $address dev $netdev" >>etc/lab/ip.batch
        echo "link add $hca type rxe netdev $netdev" >>etc/lab/rdma.batch
    done < <(wiring "$node")

    umask 077
    tar -cf "$state/$node.tar" --numeric-owner etc/{hostname,hosts} etc/*/* home/ops/.ssh
)
