#!/usr/bin/env bash
# Runs the contents of the bundle. It needs a GPU, and fails without one, unless FERRULE_DEVICE says otherwise.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
[ -d "$here/runtime" ] || tar --extract --file "$here/runtime.tar.xz" --directory "$here"
export FERRULE_DEVICE=${FERRULE_DEVICE:-gpu}
java=("$here/runtime/bin/java" --enable-native-access=ALL-UNNAMED -cp "$here/lib/*")
# These can halve OpenBLAS's speed.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE

command=${1:-}
shift || true
case $command in
  doctor) exec "${java[@]}" dev.ferrule.Main doctor --require gpu ;;
  demo) exec "${java[@]}" dev.ferrule.examples.Digits ;;
  example) exec "${java[@]}" "dev.ferrule.examples.${1:?name an example}" "${@:2}" ;;
  bench) exec "${java[@]}" -Xms2g -Xmx2g -XX:+AlwaysPreTouch "-Dferrule.bench.torch=$here/scripts/torch_times.py" \
    dev.ferrule.benchmarks.Table "$@" ;;
  cblas) exec python3 "$here/scripts/cblas_table.py" "$here/lib" "$@" ;;
  blas)
    mkdir -p "$here/blas"
    tar --extract --file "$here/blas.tar.xz" --directory "$here/blas"
    exec "$here/blas/run" "${FERRULE_DEVICE%%:*}" "$@"
    ;;
  test)
    exec "${java[@]}" -Xcheck:jni -Xmx2g org.junit.platform.console.ConsoleLauncher execute --disable-banner \
      --disable-ansi-colors --details=summary --fail-if-no-tests --scan-class-path "$here/lib/tests.jar" \
      --include-classname ".*${1:-}.*Test" "${@:2}"
    ;;
  *)
    echo "Usage: $0 doctor | demo | example NAME | test [CLASS-REGEX] | blas [TESTER] | bench [ROW-REGEX...] | cblas [SIZE]" >&2
    exit 2
    ;;
esac
