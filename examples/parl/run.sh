#!/usr/bin/env bash
# Runs the example on a cluster of its own: run.sh PYTHON
#
# PARL listens on every interface, and `xparl stop` kills processes by name. So the cluster gets a
# network that has only loopback, and a process namespace that ends with this script.
set -euo pipefail

python=${1:?usage: run.sh PYTHON}
if [ $$ -ne 1 ]; then
  exec unshare --map-root-user --net --pid --kill-child --mount-proc "$0" "$python"
fi

PATH=$PATH:/usr/sbin ip link set lo up
here=$(dirname "$(realpath "$0")")
export PYTHONPATH=$here # For sitecustomize.py.

"$python" -m parl.remote.start --name master --port 8010 >/dev/null &
until ss --listening --tcp --numeric | grep -q :8010; do
  kill -0 $!
  sleep 0.1
done
"$python" -m parl.remote.start --name worker --address 127.0.0.1:8010 --cpu_num 1 \
  --log_server_port 8011 >/dev/null &

"$python" "$here/on_parl.py"
