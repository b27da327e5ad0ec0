#!/bin/sh
# Usage: supervise.sh SCRIPT ARGUMENT...
# Runs as process 1 of private PID and mount namespaces, so its exit ends every process and mount of a
# build. Standard input closes when the caller dies, which works through sudo, where signals do not.
trap 'exit 130' TERM
exec 3<&0
(cat <&3 >/dev/null; kill 1) >/dev/null 2>&1 &
sh -eu "$@" </dev/null &
wait $!
