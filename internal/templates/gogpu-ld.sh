#!/bin/sh
# Runs the linker. A run path into the stand-in would tie the output to this machine.
case "$* $LD_RUN_PATH" in
  */gogpu-cuda/* | *@*) exec %[2]s %[1]s "$@" ;;
esac
# The end of a build must know where the link found its libraries.
[ -z "$GOGPU_BUILD_LOG" ] || exec %[2]s %[1]s "$@"
exec %[1]s "$@"
