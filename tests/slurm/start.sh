#!/usr/bin/env bash
# Runs a command beside a one-node Slurm that listens on loopback only, and stops it afterwards.
# As root, after `apt-get install slurm-wlm munge iproute2`:
#
#     tests/slurm/start.sh .venv/bin/python -m pytest -m slurm
#
# It has its own key, socket, ports and state, so it leaves any installed Slurm alone.
set -euo pipefail

host=$(hostname -s)
# Slurm binds to whatever the machine's name resolves to.
if [[ $(getent ahostsv4 "$(hostname)" | head -1) != 127.* ]]; then
    echo "$(hostname) must resolve to loopback. Add '127.0.0.1 $(hostname)' to /etc/hosts." >&2
    exit 1
fi
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}')

state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
stop() {
    scancel --user=root 2>/dev/null || true
    jobs -p | xargs -r kill
    wait
    rm -rf "$state"
}
trap stop EXIT

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host($address)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=$host NodeAddr=$address CPUs=4 RealMemory=16000
PartitionName=short Nodes=$host Default=YES MaxTime=60 State=UP
CONF

mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" 2>"$state/munge.log" &
for _ in $(seq 50); do [ -S "$state/munge.socket" ] || sleep 0.1; done
slurmctld -D >"$state/controller.log" 2>&1 &
slurmd -D >"$state/node.log" 2>&1 &

is_idle() { [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ]; }
for _ in $(seq 30); do is_idle || sleep 1; done
if ! is_idle; then
    tail -n 20 "$state"/*.log >&2
    exit 1
fi
if ss -Hltn '( sport = :16817 or sport = :16818 )' | awk '{print $4}' | grep -qv '^127\.'; then
    echo "Slurm listens beyond loopback, so it was stopped." >&2
    exit 1
fi

METARL_L2F_SLURM=1 "$@"
